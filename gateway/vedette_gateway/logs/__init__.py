"""Sensor logs in files: read as people have them, and written in one form."""
