"""The board's surroundings, as the host describes them in world.json."""

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = sys.argv[1]
RESET_CAUSE = int(sys.argv[2])

_PATH = FOLDER + "/world.json"
_facts: "dict[str, Any]" = {}
_open: "list[Any]" = []


def world() -> "dict[str, Any]":
    # The host replaces the file. Keeping the old one open stops its inode number from being used again.
    inode = os.stat(_PATH)[1]
    if not _open or _open[0] != inode:
        if _open:
            _open[1].close()
        _open[:] = [inode, open(_PATH)]
        _facts.update(json.load(_open[1]))
    return _facts


def exists(name: str) -> bool:
    try:
        os.stat(FOLDER + "/" + name)
    except OSError:
        return False
    return True
