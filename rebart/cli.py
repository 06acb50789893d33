"""The `rebart` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys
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
def run(
    names: Annotated[list[str] | None, typer.Argument(help="As `rebart runs` lists them.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every run of the plan.")] = False,
    profile: ProfileOption = "cpu",
    results: ResultsOption = None,
    data: DataOption = None,
    device: DeviceOption = "auto",
    precision: Annotated[Precision, typer.Option(help="auto is bf16 where native.")] = "auto",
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
    for each in wanted:
        carry_out(each, store, Machine(data, device, precision), redo=redo, wait=not every)


def main() -> None:
    try:
        app(prog_name="rebart")
    except UserError as error:
        print(f"rebart: {error}", file=sys.stderr)
        sys.exit(2)
