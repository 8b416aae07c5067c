"""The `bayesift` command. Nothing numerical is imported until a command runs, so `--help` is quick."""

from __future__ import annotations

from collections.abc import Sequence

from cyclopts import CycloptsError

from bayesift.cli import terminal
from bayesift.cli.commands import program
from bayesift.cli.wording import in_options
from bayesift.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0, 2 for bad input, or 130 after Ctrl-C."""
    terminal.prepare()
    try:
        command, bound, _ = program.parse_args(argv, print_error=False, exit_on_error=False)
        return command(*bound.args, **bound.kwargs) or 0
    except CycloptsError as error:
        name = " ".join(("bayesift", *(error.command_chain or ())))
        terminal.tell(f"Error: {error}\n`{name} --help` lists what it takes.")
    except InputError as error:
        terminal.tell(f"Error: {in_options(str(error))}")
    except KeyboardInterrupt:
        terminal.tell("Interrupted.")
        return terminal.INTERRUPTED
    return terminal.BAD_INPUT
