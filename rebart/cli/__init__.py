"""The `rebart` command. What is slow to import waits until a subcommand needs it."""

import os
import sys
from typing import Annotated

import typer
from typer import Option

import rebart
from rebart.cli import book, export, order, prepare, run, score, show, shuffle, train
from rebart.errors import NO_ROOM, UserError, explain_os_error
from rebart.progress import printable

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(order.order, order.probability, train.train, export.export),
    *(shuffle.shuffle_documents, score.score, score.compare, show.show),
    *(prepare.prepare, run.runs, run.run, book.reproduce, book.refresh),
):
    summary = str(command.__doc__).partition("\n")[0]  # or lists of commands would cut it short
    app.command(command.__name__.partition("_")[0], short_help=summary)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"rebart {rebart.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version, and exit.")
    ] = False,
) -> None:
    """Replicate RE-BART, the sentence-ordering model of EMNLP 2021."""


def _discard_output() -> None:
    """Python would otherwise try once more to write it, as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # transformers' too
    try:
        status = app(prog_name="rebart", standalone_mode=False)
        sys.stdout.flush()
        sys.exit(status)
    except UserError as error:
        message = str(error)
    except typer.TyperException as error:
        message = f"{error.format_message()} `rebart --help` shows the usage."
    except BrokenPipeError:  # as under `| head`, which is no fault
        _discard_output()
        sys.exit(1)
    except OSError as error:
        message = explain_os_error(error)
        if error.errno in NO_ROOM:
            _discard_output()
    print(f"rebart: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    sys.exit(2)
