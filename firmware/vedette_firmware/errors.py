"""Errors that a user can act on. The command line prints them as one line."""


class FirmwareError(Exception):
    """A board, or a program that stands in for one, could not be used."""
