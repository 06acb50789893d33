"""`rebart export`: a mixture's weights as a model folder, and any model as a stock checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from rebart.cli.shared import ModelOption, OutOption, ProfileOption, ResultsOption
from rebart.errors import UserError, explained_faults
from rebart.experiments.execution import require
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import TrainingRecord
from rebart.experiments.store import Store
from rebart.files import atomic_folder, exclusive, write_atomically
from rebart.ordering.folders import WEIGHTS, Card, check_vacant, read_card, write_card
from rebart.resources import RELEASED_MODEL
from rebart.runtime.options import RunOptions


def export(
    out: OutOption,
    name: Annotated[
        str | None, Argument(help="A finished run among the profile's mixtures.")
    ] = None,
    output: Annotated[
        Literal["rebart", "transformers"],
        Option("--format", help="The library that is to load it."),
    ] = "rebart",
    model: ModelOption = None,
    profile: ProfileOption = "cpu",
    results: ResultsOption = None,
) -> None:
    """Write a model for rebart or transformers."""
    if name and model:
        raise UserError("Give a mixture's name or --model, not both.")
    if not name and output == "rebart":
        raise UserError("Give a mixture's name, or --format transformers for a model that exists.")
    if name:
        card, weights = _mixture(Store(load_profile(profile), results), name)
    else:
        card, weights = read_card(model or RELEASED_MODEL), (model or RELEASED_MODEL) / WEIGHTS
    with _new_folder(out) as folder:
        if output == "transformers":
            from rebart.ordering.stock import save_stock_checkpoint

            save_stock_checkpoint(card.recipe, weights, folder)
        else:
            write_atomically(folder / WEIGHTS, weights.read_bytes())
            write_card(folder, card)


def _mixture(store: Store, name: str) -> tuple[Card, Path]:
    """The card and the weights of its last stage."""
    from rebart.analysis.calibration import fit_calibrations

    if name not in store.profile.mixtures:
        raise UserError(f"{name!r} is not among the [mixtures] of profile {store.profile.name}.")
    record = require(store.profile.mixtures[name], store, RunOptions(), run_missing=False)
    assert isinstance(record, TrainingRecord)
    recipe = replace(record.recipe, revision=record.backbone_revision)
    card = Card(recipe=recipe, calibrations=fit_calibrations(record, store))
    return card, store.weights(name, record.stages[-1])


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `out` once it is whole."""
    check_vacant(out)
    target = out.resolve()  # a link stays a link
    if target == Path.cwd() or target.is_mount():
        raise UserError(f"{target} is in use, and cannot be replaced: give an --out inside it.")
    with explained_faults("the export", str(out), "more memory"), exclusive(target):
        check_vacant(out)  # another command may have finished there meanwhile
        with atomic_folder(target) as scratch:
            yield scratch
