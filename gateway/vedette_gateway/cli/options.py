"""Options that several commands share."""

import inspect
from collections.abc import Callable
from datetime import date, datetime
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from vedette_gateway.logs.options import LogOptions

StateOption = Annotated[
    Path | None,
    typer.Option(
        "--state", envvar="VEDETTE_STATE", metavar="DIR", help="The gateway's folder [default: ~/.local/share/vedette]."
    ),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Settings [default: vedette.toml in the gateway's folder]."),
]
UnitFolder = Annotated[
    Path | None, typer.Option("--units", metavar="DIR", help="Only write the units, into this folder.")
]


def _read_date(text: str) -> date:
    try:
        return datetime.strptime(text, "%Y-%m-%d").date()  # noqa: DTZ007 - only the day is kept
    except ValueError:
        raise typer.BadParameter(f"{text!r} is no day of the calendar; write it as in 2027-01-31") from None


def date_option(name: str, help_text: str) -> Any:
    return typer.Option(name, parser=_read_date, metavar="DATE", help=help_text)


Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLES", help="What a log's columns hold: date,time,-,node,temperature or 'HEADER=ROLE'."),
]
Node = Annotated[str | None, typer.Option(metavar="NAME", help="The node that a log is from.")]
Period = Annotated[
    float | None, typer.Option(min=0.001, max=86_400, metavar="SECONDS", help="Between rows, for a log with no times.")
]
Dates = Annotated[Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="The order of day, month and year.")]
Timezone = Annotated[str, typer.Option(metavar="ZONE", help="Of times that have no offset.")]
Decimal = Annotated[Literal["point", "comma"] | None, typer.Option(help="The decimal mark.")]
Unit = Annotated[
    list[str] | None, typer.Option(metavar="C|F", help="Of temperatures that name none; NODE=F for one node.")
]
Missing = Annotated[list[str] | None, typer.Option(metavar="CELL", help="An error code that stands for no value.")]


LogChoices = Callable[[], "LogOptions"]  # called only where a log is read, which keeps other uses quick


def with_log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `_log_options` in place of its parameter `log_options`."""
    signature = inspect.signature(command)
    shared = inspect.signature(_log_options).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        log_options = partial(_log_options, **{name: given.pop(name) for name in shared})
        command(log_options=log_options, **given)

    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "log_options"]
    parameters += shared.values()
    # Typer reads both.
    vars(run)["__signature__"] = signature.replace(parameters=parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _log_options(
    columns: Columns = None,
    node: Node = None,
    period: Period = None,
    dates: Dates = None,
    timezone: Timezone = "UTC",
    decimal: Decimal = None,
    unit: Unit = None,
    missing: Missing = None,
) -> "LogOptions":
    from vedette_gateway.broker.accounts import check_name
    from vedette_gateway.logs.options import LogOptions, split_columns

    units = dict(map(_node_and_unit, unit or []))
    return LogOptions(
        columns=[item for text in columns or [] for item in split_columns(text)],
        node=node and check_name(node),
        period_s=period,
        dates=dates,
        timezone=timezone,
        decimal=decimal,
        unit=units.pop("", None),
        node_units=dict(units),
        missing=missing or [],
    )


def _node_and_unit(text: str) -> tuple[str, Literal["C", "F"]]:
    node, _, unit = text.rpartition("=")
    if unit.upper() not in ("C", "F"):
        raise typer.BadParameter(f"{text!r} is not C, F, NODE=C or NODE=F", param_hint="--unit")
    return node, "F" if unit.upper() == "F" else "C"
