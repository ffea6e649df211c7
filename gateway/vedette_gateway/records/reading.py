"""One reading, as every later stage sees it."""

import re

import msgspec

from vedette_models.channels import channel

NODE_NAME = re.compile(r"[A-Za-z0-9_-]{1,32}")
CHANNEL_NAME = re.compile(r"(?!(?:time|site|node|score|ts|boot|seq|age_ms|estimated)$)[A-Za-z][A-Za-z0-9_.-]{0,31}")


class Reading(msgspec.Struct, gc=False):
    node: str
    time: int  # Unix milliseconds
    values: dict[str, float]
    impossible: dict[str, float] | None = None  # kept apart as evidence of a failing sensor
    boot: int | None = None
    seq: int | None = None  # with no boot, made from the `ts` that it was sent with
    estimated: bool = False
    # Set by detection:
    late: bool = False
    score: float | None = None  # of the step that this reading made; 1 is the threshold
    expected: dict[str, float] | None = None  # the reconstruction of each channel that is in doubt

    def note_expected(self, name: str, value: float) -> None:
        self.expected = (self.expected or {}) | {name: value}


def take_impossible(values: dict[str, float]) -> dict[str, float] | None:
    """Moves out of `values` what no sensor could have measured. A saturated value stays, at its bound."""
    impossible = {}
    for name in list(values):
        about = channel(name)
        values[name] = about.saturate(values[name])
        if not about.is_possible(values[name]):
            impossible[name] = values.pop(name)
    return impossible or None
