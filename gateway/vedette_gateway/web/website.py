"""What tells one set of pages from another. A gateway's and a hub's share the server, the login and the look."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import jinja2
from starlette.routing import BaseRoute

from vedette_gateway.times import Clock


@dataclass(frozen=True)
class Website:
    kind: str  # gateway or hub
    keys: Path
    clock: Clock
    routes: Sequence[BaseRoute]
    templates: jinja2.Environment
    name: Callable[[], str]
    zone: Callable[[], tzinfo]  # of every time on its pages
    default_listen: str
