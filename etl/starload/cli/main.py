"""The `starload` command. Its modules import the engine only when a command runs, so `--help` is quick."""

import sys
from collections.abc import Callable

import typer

from starload.cli import airflow, db, dbt, init, inspecting, loading, mirroring, querying, repairing
from starload.cli.output import logging_to_stderr, say
from starload.cli.tuning import tune_process
from starload.errors import StarloadError

app = typer.Typer(
    help="Load messy exports into a Postgres star schema that analysts can trust.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # Typer's own tracebacks can show local variables, and so a password.
    pretty_exceptions_enable=False,
)
COMMANDS: list[Callable[..., None]] = [
    init.init,
    loading.run,
    inspecting.status,
    inspecting.check,
    inspecting.rejects,
    loading.replay,
    *repairing.COMMANDS,
    *querying.COMMANDS,
    *airflow.COMMANDS,
    *dbt.COMMANDS,
    *mirroring.COMMANDS,
    inspecting.schema,
]
for command in COMMANDS:
    app.command()(command)
app.add_typer(db.app, name="db")


def main(arguments: list[str] | None = None) -> None:
    tune_process()
    try:
        with logging_to_stderr():
            app(arguments, prog_name="starload")
    except StarloadError as error:
        say("\n".join([f"Error: {error}", *getattr(error, "__notes__", [])]), err=True)
        sys.exit(error.exit_code)
