"""Python's garbage collector, for the commands that handle many readings."""

import gc


def spare_collector() -> None:
    gc.freeze()  # or each collection walks all that was imported
    gc.set_threshold(50_000)  # a batch makes thousands of objects, and no cycles
