"""The `eegadapt` command."""

import atexit
import inspect
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from eegadapt_cli import __version__
from eegadapt_cli.allocator import keep_imports_uncollected, reuse_freed_memory
from eegadapt_cli.allowance import limit_threads
from eegadapt_cli.cli.output import only_results_on_stdout
from eegadapt_cli.cli.terminal import reporting

# Each is a module of this package with a function `command`, whose docstring is its help.
COMMANDS = (
    "demo",
    "fetch",
    "inspect",
    "prepare",
    "auto",
    "adapt",
    "embed",
    "train",
    "eval",
    "stats",
    "report",
    "recommend",
    "predict",
    "export",
    "cache",
)

Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"eegadapt {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Fit EEG foundation models to your electrodes, compare the ways to do it, and predict.

    \b
    Example:
      eegadapt demo
    """


def _reported(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--debug`, notices, progress and clean errors."""

    @wraps(command)
    def run(*, debug: bool, **options: Any) -> None:
        with reporting(debug), only_results_on_stdout():
            command(**options)

    signature = inspect.signature(command)
    debug = inspect.Parameter(
        "debug", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Debug
    )
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), debug])  # type: ignore[attr-defined]
    run.__annotations__ = {**command.__annotations__, "debug": Debug}
    return run


for _name in COMMANDS:
    app.command(_name)(_reported(import_module(f"eegadapt_cli.cli.{_name}").command))


def _skip_teardown(status: list[int]) -> None:
    """End the process after the libraries' exit handlers. Freeing their objects takes a second."""
    with suppress(OSError, ValueError):  # Python then reports the output that was lost
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        if status:
            os._exit(*status)


def main() -> None:
    """Run the command line, in a process that is ours to configure."""
    reuse_freed_memory()
    keep_imports_uncollected()
    limit_threads()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # names and ± must print in any locale
    if called := [each for each in app.registered_commands if [each.name] == sys.argv[1:2]]:
        app.registered_commands = called  # Typer would first parse every command's options
    status: list[int] = []
    atexit.register(_skip_teardown, status)  # the first to be registered is the last to run
    try:
        app(prog_name="eegadapt")
    except SystemExit as stop:
        if isinstance(stop.code, int):
            status.append(stop.code)
        raise
