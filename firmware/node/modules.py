"""Code takes heap, so what a node seldom needs is imported only then, and let go afterwards."""

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load(name: str) -> "Any":
    """Loading among garbage would scatter the module over the heap, and leave no long free run."""
    if name not in sys.modules:
        gc.collect()
        __import__(name)
    return sys.modules[name]


def unload(*names: str) -> None:
    """Each is loaded or not. Its memory is freed once nothing else refers to it."""
    for name in names:
        if sys.modules.pop(name, None) and "." in name:
            package, module = name.split(".")
            delattr(sys.modules[package], module)


def borrow(name: str) -> "Any":
    """A module that stays in memory only as long as the caller holds it."""
    module = load(name)
    unload(name)
    return module
