"""vedette password"""

import typer

from vedette_gateway.cli.options import StateOption
from vedette_gateway.state import State

app = typer.Typer()


@app.command()
def password(state: StateOption = None) -> None:
    """Set the web page's password. It is asked for, or read from standard input."""
    import sys

    from vedette_gateway.web.login import set_password

    if sys.stdin.isatty():
        chosen = typer.prompt("New password", hide_input=True, confirmation_prompt=True)
    else:
        chosen = sys.stdin.readline().rstrip("\r\n")
    set_password(State.at(state).create().keys, chosen)
    print("The page now asks for this password.")
