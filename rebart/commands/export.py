"""`rebart export`: a mixture's weights as a model folder, and any model as a stock checkpoint."""

import tempfile
from dataclasses import replace
from pathlib import Path

from rebart.analysis.calibration import fit_calibrations
from rebart.errors import UserError
from rebart.experiments.execution import Machine, require
from rebart.experiments.records import MixtureRecord
from rebart.experiments.store import Store
from rebart.files import write_atomically
from rebart.models.cards import WEIGHTS, Card, check_vacant, read_card, write_card


def export_model(store: Store, name: str, out: Path) -> None:
    """Write a mixture's last weights as a folder that `rebart order` can use."""
    if name not in store.profile.mixtures:
        raise UserError(f"{name!r} is not among the [mixtures] of profile {store.profile.name}.")
    check_vacant(out)
    record = require(store.profile.mixtures[name], store, Machine(), run_missing=False)
    assert isinstance(record, MixtureRecord)
    last = record.stages[-1]
    recipe = replace(last.settings.recipe, revision=last.training.backbone_revision)
    card = Card(recipe=recipe, calibrations=fit_calibrations(record, store))
    write_atomically(out / WEIGHTS, store.weights(name, last).read_bytes())
    write_card(out, card)


def export_for_transformers(model: Path, out: Path) -> None:
    """Write the model in the folder `model` as a checkpoint for `AutoModelForSeq2SeqLM`."""
    from rebart.models.hardware import choose_hardware
    from rebart.models.loading import load_unoptimized
    from rebart.models.stock import save_stock_checkpoint

    check_vacant(out)
    recipe, hardware = read_card(model).recipe, choose_hardware("cpu", "fp32")
    save_stock_checkpoint(load_unoptimized(recipe, hardware, model / WEIGHTS), out)


def export_mixture_for_transformers(store: Store, name: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        export_model(store, name, Path(folder))
        export_for_transformers(Path(folder), out)
