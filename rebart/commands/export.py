"""`rebart export`: a mixture's weights as a model folder, and any model as a stock checkpoint."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rebart.analysis.calibration import fit_calibrations
from rebart.errors import UserError, explained_faults
from rebart.experiments.execution import Machine, require
from rebart.experiments.records import MixtureRecord
from rebart.experiments.store import Store
from rebart.files import atomic_folder, exclusive, write_atomically
from rebart.models.cards import WEIGHTS, Card, check_vacant, read_card, write_card


def export_model(store: Store, name: str, out: Path) -> None:
    """Write a mixture's last weights as a folder that `rebart order` can use."""
    if name not in store.profile.mixtures:
        raise UserError(f"{name!r} is not among the [mixtures] of profile {store.profile.name}.")
    record = require(store.profile.mixtures[name], store, Machine(), run_missing=False)
    assert isinstance(record, MixtureRecord)
    last = record.stages[-1]
    recipe = replace(last.settings.recipe, revision=last.training.backbone_revision)
    card = Card(recipe=recipe, calibrations=fit_calibrations(record, store))
    with _new_folder(out) as folder:
        write_atomically(folder / WEIGHTS, store.weights(name, last).read_bytes())
        write_card(folder, card)


def export_for_transformers(model: Path, out: Path) -> None:
    """Write the model in the folder `model` as a checkpoint for `AutoModelForSeq2SeqLM`."""
    from rebart.models.hardware import choose_hardware
    from rebart.models.loading import load_unoptimized
    from rebart.models.stock import save_stock_checkpoint

    recipe, hardware = read_card(model).recipe, choose_hardware("cpu", "fp32")
    with _new_folder(out) as folder:
        save_stock_checkpoint(load_unoptimized(recipe, hardware, model / WEIGHTS), folder)


def export_mixture_for_transformers(store: Store, name: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        export_model(store, name, Path(folder, "model"))
        export_for_transformers(Path(folder, "model"), out)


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
