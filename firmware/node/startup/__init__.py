"""What runs once, at a start. Each module is let go afterwards."""
