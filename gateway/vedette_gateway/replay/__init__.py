"""Recorded logs and captures through the gateway's own detection."""
