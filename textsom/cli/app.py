"""The entry point: loads the requested command, runs it, and reports errors without a traceback."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

lazy import typer

import textsom
from textsom.cli.output import StderrHandler, print_message
from textsom.errors import TextsomError
from textsom.progress import enable_terminal_bars
from textsom.registry import CORE_PLUGIN, default_registry
lazy from textsom.cli.help import format_help
lazy from textsom.cli.hits import print_query_hits
lazy from textsom.loader import open_directory

log = logging.getLogger("textsom")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments` (default: `sys.argv[1:]`). Always raises `SystemExit`."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler, previous_level = StderrHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        try:
            with enable_terminal_bars():
                _run_command(arguments)
        finally:
            _flush_stdout()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        sys.exit(1)
    except TextsomError as error:
        print_message(f"Error: {error}")
        sys.exit(error.exit_status)
    except Exception as error:
        cause = error if isinstance(error, OSError) else default_registry().wrap_plugin_error(error)
        if cause is None:
            raise
        print_message(f"Error: {cause}")
        sys.exit(1)
    finally:
        log.removeHandler(handler)
        log.setLevel(previous_level)


def _run_command(arguments: Sequence[str]) -> None:
    if _is_plain_search(arguments):
        # Importing Typer and its dependency pydantic would add a sixth to the time.
        hits = open_directory(Path(arguments[1])).search(" ".join(arguments[2:]))
        print_query_hits(hits, explain=False, as_json=False)
        sys.exit(0)
    command = typer.main.get_command(create_app(arguments[0] if arguments else ""))
    format_help(command)
    command(list(arguments), prog_name="textsom")


def _is_plain_search(arguments: Sequence[str]) -> bool:
    """Return whether `arguments` are the built-in `search DIR QUERY...` with no option to parse."""
    return (
        len(arguments) > 2
        and arguments[0] == "search"
        and not any(argument.startswith("-") for argument in arguments)
        and default_registry().get_entry("command", "search").plugin == CORE_PLUGIN
    )


def _flush_stdout() -> None:
    """Report a failed write to redirected output here, instead of at interpreter exit."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        raise TextsomError(f"Standard output cannot be written: {error.strerror}.") from error


def create_app(command_name: str = "") -> typer.Typer:
    """Create the Typer application.

    If `command_name` is a registered command, only that one is loaded, to minimize start-up time.
    Otherwise all commands are loaded, and broken plugin commands are skipped with a warning.
    """
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(help=textsom.__doc__)(_handle_global_options)
    registry = default_registry()
    names = registry.list_names("command")
    for name in [command_name] if command_name in names else names:
        try:
            command = registry.load("command", name)
            _validate_command(command)
        except Exception as error:
            message = (
                f"The command {name!r} from {registry.get_entry('command', name).plugin} is broken"
            )
            if name == command_name:
                raise TextsomError(f"{message}: {error}") from error
            log.warning("%s: %s", message, error)
            continue
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _validate_command(command: object) -> None:
    """Make Typer parse the signature early, so that an invalid one affects only its command."""
    if not isinstance(command, typer.Typer):
        probe_app = typer.Typer(add_completion=False)
        probe_app.command("probe")(command)  # type: ignore[type-var]
        command = probe_app
    typer.main.get_command(command)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"textsom {textsom.__version__}")
        raise typer.Exit


def _handle_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
