"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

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
Unit = Annotated[Literal["C", "F"] | None, typer.Option(help="Of temperatures that name none.")]
Missing = Annotated[list[str] | None, typer.Option(metavar="CELL", help="An error code that stands for no value.")]


def log_options(context: typer.Context) -> "LogOptions":
    """From a command that declares the options above under their usual names."""
    from vedette_gateway.broker.accounts import check_name
    from vedette_gateway.logs.options import LogOptions

    given = context.params
    return LogOptions(
        columns=[role.strip() for roles in given["columns"] or [] for role in roles.split(",")],
        node=given["node"] and check_name(given["node"]),
        period_s=given["period"],
        missing=list(given["missing"] or []),
        **{name: given[name] for name in ("dates", "timezone", "decimal", "unit")},
    )
