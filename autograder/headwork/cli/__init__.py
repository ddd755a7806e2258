"""The ``headwork`` command.

Each command imports what it needs when it runs: torch takes seconds, and ``--help`` should not.
"""

import errno
import importlib.util
import io
import sys

import typer

from headwork.cli import author, debug, demo, everyone, similar, staff, student, term, update
from headwork.errors import UserError, full_disk
from headwork.reports.direction import for_terminal


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Headwork: an autograded Transformers course.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(invoke_without_command=True)(everyone.global_options)
    commands = student.COMMANDS | update.COMMANDS | everyone.COMMANDS
    if importlib.util.find_spec("headwork.release"):  # a student release has no staff rooms
        commands |= {"demo": demo.demo} | staff.COMMANDS | term.COMMANDS | similar.COMMANDS
        commands |= debug.COMMANDS | author.COMMANDS
    for name, command in commands.items():
        app.command(name)(command)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # not every terminal can show a tick
            stream.reconfigure(errors="replace")
    try:
        build_app()(prog_name="headwork")
    except (UserError, OSError) as error:
        if not (sentence := _sentence(error)):
            raise
        print(for_terminal(sentence), file=sys.stderr)
        sys.exit(2)


def _sentence(error: UserError | OSError) -> str | None:
    if isinstance(error, UserError):
        return str(error)
    if full := full_disk(error):
        return str(full)
    if error.filename:
        return f"Cannot use {error.filename} ({error.strerror}); check the path."
    if error.errno == errno.ENOENT:  # how tempfile says that it can write nowhere
        return f"{error.strerror}; check that the disk is not full."
    return None
