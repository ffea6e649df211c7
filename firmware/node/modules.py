"""Code takes heap, so what a node seldom needs is imported only then, and let go afterwards."""

import sys


def unload(*names: str) -> None:
    """Each is a module inside a package. Its memory is freed once nothing else refers to it."""
    for name in names:
        package, module = name.split(".")
        del sys.modules[name]
        delattr(sys.modules[package], module)
