"""`rebart reproduce` and `rebart refresh`: executing the notebooks."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rebart.cli.shared import DataOption, DeviceOption, ProfileOption, ResultsOption
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store
from rebart.runtime.options import RunOptions


def reproduce(
    profile: ProfileOption = "cpu",
    out: Annotated[Path | None, Option(help="The book goes to OUT/html.")] = None,
    results: ResultsOption = None,
    data: DataOption = None,
    device: DeviceOption = "auto",
    run_missing: Annotated[
        bool | None, Option(help="Carry out missing runs. It is on, except for cpu and gpu.")
    ] = None,
) -> None:
    """Execute the notebooks and build the book."""
    from rebart.report.book import reproduce_book

    store = Store(load_profile(profile), results)
    out = out or Path("_build") / store.profile.name
    print(reproduce_book(store, RunOptions(data, device), out, run_missing))


def refresh() -> None:
    """Rewrite a checkout's book/chapters."""
    from rebart.report.book import refresh_chapters

    refresh_chapters()
