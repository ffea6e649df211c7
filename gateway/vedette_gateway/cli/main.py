"""The `vedette` command: finds each subcommand's module and turns a user's mistake into one line."""

import importlib
import keyword
import os
import sys
from functools import cache
from io import TextIOWrapper
from typing import Any

import typer
from typer.core import TyperGroup

from vedette_firmware.errors import FirmwareError
from vedette_models.errors import VedetteError

# Each is a module of this package with a Typer `app`.
COMMANDS = ["demo", "gateway", "status", "export", "report", "replay", "node", "flash", "model", "doctor", "service"]
COMMANDS += ["reload", "password", "notify", "backup", "restore", "pair", "import", "score"]
EXTRAS = {
    "cloud": {"matplotlib", "onnx", "onnxscript", "pytorch_tabnet", "scipy", "shap", "sklearn", "torch", "xgboost"},
    "flash": {"esptool", "littlefs", "mpy_cross"},
    "ray": {"ray"},
}


@cache
def cloud_commands() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group="vedette.commands")}


class LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [*COMMANDS, *cloud_commands()]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in COMMANDS:
            module = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
            command_app = importlib.import_module(f"{__package__}.{module}").app
        elif cmd_name in cloud_commands():
            command_app = cloud_commands()[cmd_name].load()
        else:
            return None
        command_app.rich_markup_mode = None
        command_app.info.name = cmd_name
        command = typer.main.get_command(command_app)
        command.name = cmd_name
        command.params = [param for param in command.params if not str(param.name).endswith("_completion")]
        return command


app = typer.Typer(
    cls=LazyCommands, add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("vedette"))
        raise typer.Exit


@app.callback()
def vedette(version: bool = typer.Option(False, "--version", callback=show_version, help="Show the version.")) -> None:
    """Watch rooms and the network around them."""


def main() -> None:
    # The matrices are tiny, and idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # or training on a busy machine is many times slower
    if isinstance(sys.stdout, TextIOWrapper):  # summaries hold ° and ₂, which not every console can show
        sys.stdout.reconfigure(errors="replace")
    try:
        sys.exit(app(standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            sys.exit(error.format_message())
        print("vedette:", *error.format_message().split(), file=sys.stderr)
        sys.exit(2)
    except (VedetteError, FirmwareError) as error:
        sys.exit(f"vedette: {error}")
    except OSError as error:
        sys.exit(f"vedette: {error.filename}: {error.strerror}" if error.filename else f"vedette: {error}")
    except MemoryError:
        sys.exit("vedette: this machine has too little memory for that; give it less at a time")
    except ModuleNotFoundError as error:
        for extra, modules in EXTRAS.items():
            if error.name in modules:
                sys.exit(f"vedette: this needs {error.name}; in the checkout, run: pip install '.[{extra}]'")
        raise
