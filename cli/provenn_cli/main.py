"""The entry point: discovers the commands, and converts input errors to a message and an exit status."""

import functools
import gc
import pkgutil
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated

import typer

from provenn.errors import InputError, MissingExtraError
from provenn_cli import commands
from provenn_cli.interrupts import get_interrupt_status, install_signal_handlers
from provenn_cli.streams import defer_stream_errors
from provenn_cli.terminal import print_diagnostic

_BAD_INPUT_STATUS = 2
_BROKEN_PIPE_STATUS = 141


def main() -> None:
    stream_errors = defer_stream_errors()
    gc.set_threshold(100_000)  # at the default threshold, garbage collection is a fifth of the import time
    try:
        install_signal_handlers()
        status = _run_app()
        sys.stdout.flush()
        sys.stderr.flush()
        if stream_errors and status in (None, 0, 1):
            status = min(map(_report_error, stream_errors))  # bad input takes precedence
    except KeyboardInterrupt:
        status = get_interrupt_status()
    finally:
        gc.freeze()  # otherwise the interpreter traverses every object at exit
    sys.exit(status)


def _run_app() -> int | str | None:
    """Run the command in `sys.argv`, and return its exit status."""
    try:
        build_app(command_name=sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="provenn")
    except SystemExit as exit_request:
        return exit_request.code
    return 0


def build_app(command_name: str | None = None) -> typer.Typer:
    """Build the application with only the command `command_name`, or with all commands if it is unknown."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_handle_global_options)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__) if module.name[0] != "_"]
    for name in [command_name] if command_name in names else names:
        app.command(name)(
            _add_error_handling(import_module(f"{commands.__name__}.{name}.command").run_command)
        )
    return app


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"provenn {version('provenn')}")
        raise typer.Exit


def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Prove Python contracts, search for neighbors, and certify predictions.

    Exit status: 0 success, 1 a check failed or is undecided, 2 bad input or a failed write.
    """


def _add_error_handling[**P](command: Callable[P, None]) -> Callable[P, None]:
    """Wrap `command` so that an interrupt or an input error gives a message and an exit status."""

    @functools.wraps(command)
    def run_command(*arguments: P.args, **options: P.kwargs) -> None:
        try:
            command(*arguments, **options)
        except KeyboardInterrupt:
            print_diagnostic("Interrupted.")
            raise typer.Exit(get_interrupt_status()) from None
        except (InputError, MissingExtraError, OSError, MemoryError) as error:
            raise typer.Exit(_report_error(error)) from None

    return run_command


def _report_error(error: Exception) -> int:
    """Print the message for `error`, and return its exit status."""
    if isinstance(error, BrokenPipeError):  # the reader has exited, as `head` does
        return _BROKEN_PIPE_STATUS
    print_diagnostic(f"Error: {_format_error(error)}")
    return _BAD_INPUT_STATUS


def _format_error(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory for this input."
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return str(error)
