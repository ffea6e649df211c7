"""vedette gateway"""

from typing import Annotated

import typer

from vedette_gateway.cli.memory import give_back_large_blocks, spare_collector
from vedette_gateway.cli.options import ConfigOption, StateOption

app = typer.Typer()


@app.command()
def gateway(
    state: StateOption = None,
    config: ConfigOption = None,
    broker: Annotated[
        str | None, typer.Option(metavar="mqtt://HOST:PORT", help="Join this broker instead of running one.")
    ] = None,
    http: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where to serve the web page [default: 127.0.0.1:8642].")
    ] = None,
) -> None:
    """Run the daemon until it is stopped."""

    from vedette_gateway.cli.running import until_stopped

    stop = until_stopped()  # before the slow imports, so that an early SIGTERM is a clean stop too

    from msgspec.structs import replace

    from vedette_gateway.daemon.run import run_gateway
    from vedette_gateway.settings.schema import Settings
    from vedette_gateway.settings.source import SettingsSource
    from vedette_gateway.state import State
    from vedette_gateway.times import Clock

    spare_collector()
    give_back_large_blocks()
    folder = State.at(state)

    def override(settings: Settings) -> Settings:
        if broker:
            settings = replace(settings, broker=replace(settings.broker, url=broker))
        if http:
            settings = replace(settings, http=replace(settings.http, listen=http))
        return settings

    source = SettingsSource(config or folder.settings_file, override, must_exist=config is not None)
    run_gateway(folder, source, stop, Clock())
