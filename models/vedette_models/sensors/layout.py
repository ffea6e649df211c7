"""The feature definition that a bundle carries, and the per-node state that it needs."""

from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from vedette_models.arrays import Doubles
from vedette_models.channels import channel
from vedette_models.errors import BundleError
from vedette_models.physics import dew_point

FEATURE_SET = "room-views-1"
DEW_POINT = "dew point"  # no channel's name holds a space
MAX_SIGNALS = 11
MAX_STATE_BYTES = 29_600  # leaves room for the plain checks in a node's 32 KB

SPANS_MIN = np.array([2.0, 10, 40, 160, 640])  # time constants of the moving averages
N_MOVES = 6  # five changes over growing spans, and roughness
N_VIEWS = N_MOVES + 3  # the level against this hour's and the week's range, and one change against this hour's
N_CONTEXTS = 5
N_DAYS = 9  # today, and a week that lags behind it
N_SLOTS = 12  # of a day
N_TRAIL_MINUTES, N_TRAIL_QUARTERS = 32, 44

States = NDArray[np.void]


class Signal(msgspec.Struct, frozen=True):
    """One quantity as the network sees it."""

    name: str
    floor: Annotated[float, msgspec.Meta(gt=0)]  # changes below this are never remarkable
    log_offset: Annotated[float, msgspec.Meta(ge=0)] = 0  # if set, the signal is log(value + offset)

    @property
    def channel(self) -> str:
        return "humidity" if self.name == DEW_POINT else self.name

    def to_units(self, level: float) -> float:
        return max(0.0, float(np.exp(level)) - self.log_offset) if self.log_offset else level


STANDARD_SIGNALS = (
    Signal("temperature", 0.15),
    Signal("humidity", 0.6),
    Signal(DEW_POINT, 0.2),
    Signal("lux", 0.3, 3),
    Signal("vibration", 0.3, 4),
    Signal("frames", 0.1, 30),
    Signal("bytes", 0.1, 5000),
    Signal("tcp", 0.15, 10),
    Signal("udp", 0.15, 10),
)


class Features(msgspec.Struct, frozen=True):
    signals: Annotated[tuple[Signal, ...], msgspec.Meta(min_length=1)] = STANDARD_SIGNALS
    lags: tuple[Annotated[int, msgspec.Meta(ge=0, le=100)], ...] = (9, 3, 1, 0)  # the window, in steps before now


class Layout:
    """`Features`, worked out into the arrays that the stages index with."""

    def __init__(self, features: Features) -> None:
        self.features, self.signals = features, features.signals
        self.names = [signal.name for signal in self.signals]
        self.channels = [name for name in self.names if name != DEW_POINT]
        if DEW_POINT in self.names and not {"temperature", "humidity"} <= set(self.channels):
            raise BundleError("a dew point needs the temperature and humidity channels")
        self.floors = np.array([signal.floor for signal in self.signals], np.float32)
        self.groups = list(dict.fromkeys(channel(signal.channel).group for signal in self.signals))
        self.group_of_signal = np.array([self.groups.index(channel(signal.channel).group) for signal in self.signals])
        self.membership = np.eye(len(self.groups), dtype=np.float32)[self.group_of_signal]
        self.n_signals = len(self.signals)
        self.n_outputs = self.n_signals * N_VIEWS
        self.n_inputs = self.n_outputs + self.n_signals * N_CONTEXTS + 1
        self.lags = np.array(features.lags)
        self.depth = max(1, *features.lags)
        self._columns = [self.channels.index(signal.channel) for signal in self.signals]
        self._logged = np.flatnonzero([signal.log_offset for signal in self.signals])
        self._offsets = np.array([signal.log_offset for signal in self.signals])[self._logged]
        self.dtype = np.dtype(self._fields(), align=True)
        if self.dtype.itemsize > MAX_STATE_BYTES:
            raise BundleError(f"{self.n_signals} signals over {self.depth} steps do not fit a node's 32 KB of state")

    def levels(self, values: Doubles) -> Doubles:
        """(n, n_channels) in sensor units -> (n, n_signals)."""
        levels = values[:, self._columns]
        levels[:, self._logged] = np.log(np.maximum(levels[:, self._logged], 0) + self._offsets)
        if DEW_POINT in self.names:
            temperature, humidity = (values[:, self.channels.index(name)] for name in ("temperature", "humidity"))
            levels[:, self.names.index(DEW_POINT)] = dew_point(temperature, humidity)
        return levels

    def new_states(self, n_nodes: int) -> States:
        states = np.zeros(n_nodes, self.dtype)
        for name in ("ranges", "swings", "slot_swings", "usual", "week"):
            states[name] = np.nan
        states["scales"] = self.floors
        states["minute"] = states["hour"] = states["day"] = -1
        return states

    def _fields(self) -> list[tuple[Any, ...]]:
        """Signals are the last axis, so that they can be carried over to another bundle by name."""
        n = self.n_signals
        return [
            # steps.py: the minute being filled
            ("minute", "i8"),
            ("sums", "f8", (2, len(self.channels))),
            # views.py
            ("averages", "f8", (len(SPANS_MIN), n)),
            ("latest", "f8", (3, n)),  # minute, level and change of the last step with a value
            ("roughness", "f8", (n,)),
            # usual.py: what each day held, newest first, and the calibration drawn from it
            ("hour", "i8"),
            ("day", "i4"),
            ("n_days", "i4"),
            ("ranges", "f4", (N_DAYS, N_SLOTS, 2, n)),
            ("swings", "f4", (N_DAYS, 2, N_MOVES, n)),
            ("slot_swings", "f4", (2, N_SLOTS, 2, n)),  # today, and a fading maximum of the days before
            ("had_fault", "?", (n,)),
            ("usual", "f4", (24, 2, n)),
            ("week", "f4", (2, n)),
            ("scales", "f4", (2, N_MOVES, n)),
            ("contexts", "f4", (N_CONTEXTS - 2, n)),
            ("hours_learned", "f4"),
            # trail.py
            ("trail_minutes", "i4", (N_TRAIL_MINUTES + N_TRAIL_QUARTERS,)),
            ("trail", "f4", (N_TRAIL_MINUTES + N_TRAIL_QUARTERS, n)),
            # windows.py
            ("history", "f4", (self.depth, self.n_inputs)),
        ]
