"""What need not be asked about a machine's log."""

from dataclasses import replace

from vedette_gateway.intake.names import IGNORE, STRUCTURE
from vedette_gateway.logs.columns import numbered_channels
from vedette_gateway.logs.options import LogOptions
from vedette_models.tables.features import DEFAULT_PERIOD_MS
from vedette_models.tables.names import is_machines_own

PSM_MINUTES = "timestamp_(min)"
MIN_OWN_CHANNELS = 4


def as_a_machines(header: list[str] | None, roles: list[str], options: LogOptions) -> tuple[list[str], LogOptions]:
    """The files of SMD and PSM have a row a minute and no dates. And a hot machine is no sign of Fahrenheit."""
    is_smd = header is None and roles == numbered_channels(len(roles))
    is_psm = header is not None and header[0].lower() == PSM_MINUTES
    if is_psm:
        roles = [IGNORE, *roles[1:]]
    if (is_smd or is_psm) and not options.period_s:
        options = replace(options, period_s=DEFAULT_PERIOD_MS / 1000)
    n_own = sum(is_machines_own(role) for role in roles if role not in (*STRUCTURE, IGNORE))
    is_a_room = "humidity" in roles or "node" in roles
    if n_own >= MIN_OWN_CHANNELS and not is_a_room and not options.unit:
        options = replace(options, unit="C")
    return roles, options
