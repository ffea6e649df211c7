"""Putting MicroPython, the application and a node's settings onto a board. Nothing here is particular to Unix."""
