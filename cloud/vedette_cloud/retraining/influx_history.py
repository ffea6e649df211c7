"""The same history, from InfluxDB."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import pandas as pd

from vedette_cloud.retraining import influxql
from vedette_cloud.retraining.history import ROOMS, History, Wanted
from vedette_gateway.outputs.influx import PAUSED_FIELD
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.settings.schema import Influx
from vedette_gateway.store.history import NodeRows, without_faults
from vedette_gateway.times import DAY_MS, Clock

NS_PER_MS = 10**6
LOOK_BACK_NS = 3650 * DAY_MS * NS_PER_MS  # for a site's newest reading
LONGEST_INCIDENT_NS = 365 * DAY_MS * NS_PER_MS  # an incident's point is at its opening


def from_influx(
    settings: Influx, site: str, days: float, clock: Clock | None = None, wanted: Wanted = ROOMS
) -> History:
    """The last `days` of each node that has reported within that time of the site's newest reading."""
    reader = influxql.WindowedReader(settings)
    span_ns = int(days * DAY_MS) * NS_PER_MS
    tomorrow_ns = ((clock or Clock()).wall_ms() + DAY_MS) * NS_PER_MS  # the gateway's clock may be ahead of this one
    newest_ns = _newest_by_node(reader, site, span_ns, tomorrow_ns)
    if not newest_ns:
        return History()
    first_incident_ns = min(newest_ns.values()) - span_ns - LONGEST_INCIDENT_NS
    faults = _faults_from_influx(reader, site, first_incident_ns, tomorrow_ns)

    def nodes() -> Iterator[tuple[str, NodeRows]]:
        for node, end_ns in sorted(newest_ns.items()):
            last_hour = _table(reader, site, node, end_ns - influxql.HOUR_NS, end_ns)
            if wanted.takes(node, list(last_hour.columns)):
                table = _table(reader, site, node, end_ns - span_ns, end_ns)
                table = table[table.pop(PAUSED_FIELD).isna()] if PAUSED_FIELD in table else table
                values = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, copy=True)
                rows = NodeRows(table.index.to_numpy() // NS_PER_MS, values, list(table.columns))
                yield node, without_faults(rows, faults[node])

    return wanted.history(nodes())


def _table(reader: influxql.WindowedReader, site: str, node: str, after_ns: int, until_ns: int) -> pd.DataFrame:
    """By time. The server also gives every other node's fields, empty."""
    statement = 'SELECT *::field FROM "readings" WHERE "site" = $site AND "node" = $node AND {range}'
    pages = reader.pages(statement, {"site": site, "node": node}, after_ns, until_ns)
    table = pd.concat(page.dropna(axis=1, how="all") for page in pages)
    return table.set_index("time").drop(columns=["estimated", "score"], errors="ignore")


def _newest_by_node(reader: influxql.WindowedReader, site: str, span_ns: int, until_ns: int) -> dict[str, int]:
    statement = 'SELECT last("estimated") FROM "readings" WHERE "site" = $site AND {range} GROUP BY "node"'
    latest = next(reader.backwards(statement, {"site": site}, until_ns - LOOK_BACK_NS, until_ns), None)
    if latest is None:
        return {}
    site_newest_ns = max(map(_time_of, latest))
    newest_ns: dict[str, int] = {}
    for answer in reader.backwards(statement, {"site": site}, site_newest_ns - span_ns, site_newest_ns):
        for series in answer:
            newest_ns.setdefault(series["tags"]["node"], _time_of(series))
    return newest_ns


def _time_of(series: influxql.Series) -> int:
    [(time_ns, _)] = series["values"]
    return int(time_ns)


def _faults_from_influx(
    reader: influxql.WindowedReader, site: str, after_ns: int, until_ns: int
) -> defaultdict[str, list[Incident]]:
    """Each node's incidents, except those that the owner marked as normal."""
    faults = defaultdict(list)
    statement = 'SELECT * FROM "incidents" WHERE "site" = $site AND {range}'
    for page in reader.pages(statement, {"site": site}, after_ns, until_ns):
        for row in page[~page["normal"].astype(bool)].to_dict("records"):
            opened_ms = row["time"] // NS_PER_MS
            closed_ms = int(row["closed"]) or None
            channels = tuple(str(row["channels"]).split(","))
            source = node_source(row["node"])
            evidence = Verbatim(text=row.get("summary") or "")
            severity: Literal["alarm", "notice"] = "notice" if row.get("severity") == "notice" else "alarm"
            fault = Incident(source, row["kind"], opened_ms, evidence, channels, severity=severity, closed=closed_ms)
            faults[source.name].append(fault)
    return faults
