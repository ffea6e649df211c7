"""vedette demo"""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    seconds: Annotated[float | None, typer.Option(min=0, max=1e6, metavar="N", help="End after this long.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the gateway's folder here [default: a temporary one].")
    ] = None,
) -> None:
    """Run a gateway and five simulated nodes, and stage three faults."""
    import os
    import signal

    from vedette_gateway.cli.running import stop_event
    from vedette_models.errors import VedetteError

    if os.name != "posix":
        raise VedetteError("the demo needs Linux or macOS; on Windows, run it under WSL")
    stop = stop_event(signal.SIGHUP)

    from vedette_gateway.demo.site import run_demo

    run_demo(state, seconds, stop)
