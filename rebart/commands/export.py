"""`rebart export`: a mixture's last weights become a model that `rebart order` can use."""

from dataclasses import replace
from pathlib import Path

from rebart.analysis.calibration import fit_calibrations
from rebart.errors import UserError
from rebart.experiments.execution import Machine, require
from rebart.experiments.records import MixtureRecord
from rebart.experiments.store import Store
from rebart.files import write_atomically
from rebart.models.cards import WEIGHTS, Card, check_vacant, write_card


def export_model(store: Store, name: str, out: Path) -> None:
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
