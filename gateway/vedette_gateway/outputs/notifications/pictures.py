"""Pictures are drawn beside the main loop while news is gathered. A letter takes one only if it is ready."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from vedette_gateway.outputs.notifications.news import News, Stamp
from vedette_gateway.records.incident import Incident
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store.database import opened

log = logging.getLogger(__name__)

MAX_DRAWN = 4  # a letter about many nodes has no picture


class Pictures:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._drawings: dict[Stamp, Future[bytes | None]] = {}
        self._painter = ThreadPoolExecutor(1, "picture")

    def prepare(self, waiting: Sequence[News], settings: Settings, now_ms: int) -> None:
        """Those of earlier news are dropped, so that a reminder gets a new one."""
        drawn = {news.stamp: news.incident for news in waiting if _has_chart(news)}
        self._drawings = {
            stamp: self._drawings.get(stamp) or self._painter.submit(self._draw, incident, settings, now_ms)
            for stamp, incident in list(drawn.items())[:MAX_DRAWN]
        }

    def ready(self, news: News) -> bytes | None:
        drawing = self._drawings.get(news.stamp)
        return drawing.result() if drawing and drawing.done() else None

    def _draw(self, incident: Incident, settings: Settings, now_ms: int) -> bytes | None:
        try:
            from vedette_gateway.outputs.notifications.picture import chart_of, draw  # Pillow, which many do without

            with opened(self._store) as database:
                chart = chart_of(database, incident, settings, now_ms)
            return chart and draw(chart, settings.zone())
        except Exception as error:  # whatever went wrong, the message must go
            log.warning("A message goes without its picture: %s", error)
            return None


def _has_chart(news: News) -> bool:
    return news.is_alarm and news.case.is_open and news.incident.kind in ("anomaly", "limit")
