"""The devices that are on the broker and that no source names, to tell the owner of a mistyped or renamed one."""

import difflib
from collections.abc import Iterable
from itertools import dropwhile, takewhile

from vedette_gateway.intake.sources.formats import FORMATS
from vedette_gateway.intake.topics import matches
from vedette_gateway.settings.schema import Source

MAX_DEVICES = 1000
MAX_TOPIC_CHARACTERS = 200
MAX_NAMED = 3
MIN_LIKENESS = 0.6


class LikeTopics:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._format_of = {
            pattern: name for name, kind in FORMATS.items() for pattern in kind.usual_topics if name != "json"
        }
        for source in sources:
            topic = f"/{FORMATS[source.format].topic(source)}/"
            if source.device and f"/{source.device}/" in topic and "+" not in topic:
                wildcards = "/+" * (1 + source.device.count("/"))
                self._format_of.setdefault(topic.replace(f"/{source.device}", wildcards)[1:-1], source.format)
        self.patterns = list(self._format_of)
        self._topics: dict[tuple[str, str], str] = {}  # by format and device

    def hear(self, topic: str) -> bool:
        """Returns whether its device is new."""
        is_showable = len(topic) <= MAX_TOPIC_CHARACTERS and topic.isprintable()
        pattern = next((pattern for pattern in self.patterns if matches(pattern, topic)), None)
        if not is_showable or pattern is None or len(self._topics) >= MAX_DEVICES:
            return False
        key = self._format_of[pattern], device_in(topic, pattern)
        is_new = key not in self._topics and not key[1].startswith("bridge")
        if is_new:
            self._topics[key] = topic
        return is_new

    def like(self, source: Source, was_ever_heard: bool) -> tuple[str, ...]:
        """For a device that never came, any of its format will do, since it may still have its factory name."""
        device = source.device
        if not device or not FORMATS[source.format].topic(source):
            return ()
        likeness = {key: difflib.SequenceMatcher(None, device.lower(), key[1].lower()).ratio() for key in self._topics}
        ranked = sorted(likeness, key=lambda key: -likeness[key])
        chosen = [key for key in ranked if likeness[key] >= MIN_LIKENESS]
        if not chosen and not was_ever_heard:
            chosen = [key for key in ranked if key[0] == source.format]
        return tuple(self._topics[key] for key in chosen[:MAX_NAMED])


def device_in(topic: str, pattern: str) -> str:
    """The levels under the pattern's first run of wildcards."""
    levels = dropwhile(lambda pair: pair[0] != "+", zip(pattern.split("/"), topic.split("/"), strict=False))
    return "/".join(level for _, level in takewhile(lambda pair: pair[0] == "+", levels))
