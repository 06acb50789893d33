"""The `rebart` command. Each subcommand imports what it needs, so that `--help` is quick."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rebart.errors import UserError
from rebart.models.settings import Precision

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

ProfileOption = Annotated[str, typer.Option(help="cpu, paper, smoke, or the path of a .toml file.")]
ResultsOption = Annotated[Path | None, typer.Option(help="The folder of records.")]
DataOption = Annotated[Path | None, typer.Option(help="The folder of corpora [env: REBART_DATA].")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]


@app.callback()
def _about() -> None:
    """Replicate RE-BART, the sentence-ordering model of EMNLP 2021."""


@app.command()
def reproduce(
    profile: ProfileOption = "cpu",
    out: Annotated[Path | None, typer.Option(help="The book goes to OUT/html.")] = None,
    results: ResultsOption = None,
    data: DataOption = None,
    device: DeviceOption = "auto",
    run_missing: Annotated[
        bool | None, typer.Option(help="Carry out missing runs. On by default, except for cpu.")
    ] = None,
) -> None:
    """Execute the notebooks and build the book."""
    from rebart.experiments.execution import Machine
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store
    from rebart.report.book import reproduce_book

    store = Store(load_profile(profile), results)
    out = out or Path("_build") / store.profile.name
    print(reproduce_book(store, Machine(data, device), out, run_missing))


@app.command()
def refresh() -> None:
    """Rewrite a checkout's book/chapters from its notebooks and its committed records."""
    from rebart.report.chapters import refresh_chapters

    refresh_chapters()


@app.command()
def runs(profile: ProfileOption = "cpu", results: ResultsOption = None) -> None:
    """List a profile's runs: done or not, and what each costs."""
    from rebart.experiments.costs import standing
    from rebart.experiments.plan import plan
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store

    store = Store(load_profile(profile), results)
    print(f"{'RUN':<28}{'STATE':<10}{'SIZE':<22}TIME")
    for each in plan(store.profile):
        state, cost = standing(each, store)
        print(f"{each.name:<28}{state:<10}{cost.size:<22}{cost.time}")


@app.command()
def run(
    names: Annotated[list[str] | None, typer.Argument(help="As `rebart runs` lists them.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every run of the plan.")] = False,
    profile: ProfileOption = "cpu",
    results: ResultsOption = None,
    data: DataOption = None,
    device: DeviceOption = "auto",
    precision: Annotated[Precision, typer.Option(help="auto suits the device.")] = "auto",
    gradient_checkpointing: Annotated[
        bool, typer.Option("--gradient-checkpointing", help="Train slower, in less memory.")
    ] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Start afresh, even if done.")] = False,
) -> None:
    """Carry out runs and write their records."""
    from rebart.experiments.execution import Machine, carry_out
    from rebart.experiments.plan import find_run, plan
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store

    if bool(names) == every:
        raise UserError("Give the names of runs or --all, not both: `rebart runs` lists them.")
    store = Store(load_profile(profile), results)
    wanted = [find_run(store.profile, name) for name in names] if names else plan(store.profile)
    machine = Machine(data, device, precision, gradient_checkpointing)
    for each in wanted:
        carry_out(each, store, machine, redo=redo, wait=not every)


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help='JSON lines of {"gold", "predicted"}, or -.')],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    field: Annotated[str, typer.Option(help="The key that holds the prediction.")] = "predicted",
) -> None:
    """Score predicted orders."""
    from rebart.analysis.metrics import RATIOS, total
    from rebart.analysis.prediction_files import judge_file

    outcomes = judge_file(file, field)
    if as_json:
        print(json.dumps(asdict(total(outcomes))))
        return
    from rebart.analysis.intervals import estimate

    print(f"{'documents':<12}{len(outcomes):>7}  95% interval")
    for metric in RATIOS:
        found = estimate(outcomes, metric)
        print(f"{metric:<12}{found.value:>7.4f}  {found.low:.4f} to {found.high:.4f}")


def main() -> None:
    try:
        sys.exit(app(prog_name="rebart", standalone_mode=False))
    except UserError as error:
        message = str(error)
    except typer.TyperException as error:
        message = f"{error.format_message()} `rebart --help` shows the usage."
    except OSError as error:
        message = f"{error.filename or 'A file'}: {error.strerror or error}. Check the path."
    print(f"rebart: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(2)
