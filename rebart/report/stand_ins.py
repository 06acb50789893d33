"""The sentence under a table that says which of its corpora and backbones are not the paper's."""

from collections.abc import Iterable

from rebart.data.names import CORPORA
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import FineTuningRecord, MixtureRecord, ProbeRecord, fingerprints
from rebart.experiments.store import Store

THE_PAPERS = ("facebook/bart-large", "google-t5/t5-large")
# Of the copies behind the committed records. A reader's own copy has another fingerprint.
COPIES = {
    "aan": "is rebuilt",
    "nsf": "is a stand-in",
    "arxiv": "is a sample",
    "rocstories": "is split differently",
    "movie_plots": "is a stand-in",
}
NOT_COMPARABLE = ("nsf", "movie_plots")  # other documents, and not just another split
Modelled = FineTuningRecord | MixtureRecord | ProbeRecord


def stand_ins(records: Iterable[Modelled], corpora: Iterable[str]) -> str:
    """For a table of these records' results on the test splits of `corpora`."""
    used = list(records)
    if any(record.toy for record in used):
        return "Tiny models and toy stories stand in for the paper's."
    backbones = dict.fromkeys(name for name in map(_backbone, used) if name not in THE_PAPERS)
    notes = [f"{backbone} stands in for the paper's backbone" for backbone in backbones]
    texts = {pair for record in used for pair in fingerprints(record).items()}
    committed = Store(load_profile("cpu"))
    for corpus in corpora:
        census = committed.read(f"census-{corpus}") if corpus in COPIES else None
        if census and texts & set(fingerprints(census).items()):
            notes.append(f"our {CORPORA[corpus]} {COPIES[corpus]}")
    return f"Note: {'; '.join(notes)}." if notes else ""


def _backbone(record: Modelled) -> str:
    if isinstance(record, MixtureRecord):
        return record.stages[0].settings.recipe.backbone
    return (record.recipe if isinstance(record, FineTuningRecord) else record.settings).backbone
