"""Errors that a user can act on. The command line prints them as one line."""


class VedetteError(Exception):
    """The message names the cause and, where there is one, the fix."""


class DataError(VedetteError):
    """A log, capture or data set cannot be used."""


class BundleError(VedetteError):
    """A model bundle cannot be used."""


def explain(error: Exception) -> str:
    """In one line, with the name of the file if one is at fault."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
