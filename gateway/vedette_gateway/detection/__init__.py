"""Readings become incidents: plain checks on every reading, and the model on every minute."""
