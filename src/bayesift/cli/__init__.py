"""The `bayesift` command. Nothing numerical is imported until a command runs, so `--help` is quick."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Sequence

from cyclopts import CycloptsError, MissingArgumentError

from bayesift.cli import terminal
from bayesift.cli.commands import program
from bayesift.cli.terminal import in_options
from bayesift.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0, 2 for bad input, or 130 after Ctrl-C."""
    if argv is None:
        _spare_the_collector()
    terminal.prepare()
    try:
        command, bound, _ = program.parse_args(argv, print_error=False, exit_on_error=False)
        return command(*bound.args, **bound.kwargs) or 0
    except CycloptsError as error:
        name = " ".join(("bayesift", *(error.command_chain or ())))
        swallowed = (
            isinstance(error, MissingArgumentError) and error.argument and not error.argument.name.startswith("-")
        )
        hint = "Put files before the options, some of which take several values. " if swallowed else ""
        terminal.tell(f"Error: {error}\n{hint}`{name} --help` lists what it takes.")
    except InputError as error:
        terminal.tell(f"Error: {error.message.worded(in_options)}")
    except KeyboardInterrupt:
        terminal.tell("Interrupted.")
        return terminal.INTERRUPTED
    return terminal.BAD_INPUT


def _spare_the_collector() -> None:
    """Imports make many objects that never die, and sweeping them, above all at exit, slows a short run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
