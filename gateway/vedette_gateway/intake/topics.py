"""MQTT's topic filters."""

import re
from collections.abc import Iterable

OWN_TOPIC = re.compile(r"vedette/[^/]+/[^/]+")


def matches(pattern: str, topic: str) -> bool:
    """`topic` may be a filter too, and must then match nothing that `pattern` does not."""
    levels = topic.split("/")
    for place, wanted in enumerate(pattern.split("/")):
        if wanted == "#":
            return True
        if place >= len(levels) or levels[place] == "#" or wanted not in ("+", levels[place]):
            return False
    return len(levels) == pattern.count("/") + 1


def without_covered(patterns: Iterable[str]) -> list[str]:
    """A broker may send a message once for each subscription that matches it."""
    unique = list(dict.fromkeys(patterns))
    wide = [pattern for pattern in unique if "+" in pattern or "#" in pattern]
    return [pattern for pattern in unique if not any(other != pattern and matches(other, pattern) for other in wide)]
