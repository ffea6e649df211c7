"""Why the node started, and how often it has had to. The chip does not know why an application reset it."""

import launcher

FILE = "restarts.json"

cause = "power"  # of this start
count = 0  # of starts that nobody asked for, since it last ran for a day


def note_ending(ending: str) -> None:
    """Tells the next start why this one ends. An empty text says that it does not mean to."""
    try:
        launcher.save(FILE, {"format": 1, "count": count, "ending": ending})
    except (OSError, MemoryError):
        pass  # readings matter more than notes about them
