"""The record, for the dates that were asked for."""

from datetime import date, timedelta
from typing import Literal

import msgspec
from msgspec import field
from starlette.exceptions import HTTPException

from vedette_gateway.reporting.record import Json, build_record
from vedette_gateway.settings.calendar import local
from vedette_gateway.store.database import StoreError
from vedette_gateway.web.backend import Backend
from vedette_models.errors import VedetteError

DEFAULT_DAYS = 7


class RecordQuery(msgspec.Struct):
    first: date | None = field(default=None, name="from")
    last: date | None = field(default=None, name="to")
    node: str | None = None
    group: str | None = None
    timezone: str | None = None
    format: Literal["json", "csv", "html"] = "json"


def record(backend: Backend, asked: RecordQuery) -> Json:
    settings = backend.settings
    now_ms = backend.now_ms()
    last = asked.last or local(now_ms, settings.zone()).date()
    first = asked.first or max(last, date(1971, 1, 1)) - timedelta(days=DEFAULT_DAYS - 1)
    heard = backend.node_infos().keys() - backend.awaited()
    only = [asked.node] if asked.node else [node for node in settings.members(asked.group) if node in heard]
    if asked.group and not only:
        raise HTTPException(404, "No node of that group has reported")
    try:
        with backend.database() as database:
            return build_record(database, settings, (first, last), asked.timezone, only, now_ms)
    except StoreError:
        raise
    except VedetteError as error:
        raise HTTPException(400, str(error)) from None
