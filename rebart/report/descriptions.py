"""A run's settings, hardware and stand-ins, in words."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from pydantic import TypeAdapter

from rebart.corpora.names import CATEGORIES, CORPORA
from rebart.experiments.records import Provenance, Record, TrainingRecord
from rebart.experiments.store import books_fingerprints
from rebart.report.markup import code_span

PAPERS_BACKBONES = ("facebook/bart-large", "google-t5/t5-large")
# How our corpora differ from the paper's. A caveat is only shown if the fingerprints are ours.
CORPUS_CAVEATS = {
    "aan": "is rebuilt",
    "nsf": "is prepared anew from the same source",
    "arxiv": "is a sample",
    "rocstories": "is split differently",
    "movie_plots": "is a stand-in",
}
# The corpora that have other documents, and not just another split.
STAND_INS = {"movie_plots": "Our Movie Plots is a stand-in."}
STAND_INS |= dict.fromkeys(
    CATEGORIES,
    "Our articles are stand-ins: a few thousand a category, where the poster had 75,000 or more.",
)


def describe_settings(record: Record) -> str:
    """The record's settings, where they are not the defaults. A later stage lists its changes."""
    if not isinstance(record, TrainingRecord):
        return _listed(_chosen(getattr(record, "settings", None)))
    first, *later = (stage.settings.recipe for stage in record.stages[record.inherited :])
    stages = [_chosen(first)] + [
        {name: value for name, value in vars(recipe).items() if vars(before)[name] != value}
        for before, recipe in pairwise([first, *later])
    ]
    if len(record.stages) == 1:
        return _listed(stages[0])
    numbered = enumerate(stages, start=record.inherited + 1)
    return " ".join(f"Stage {number}: {_listed(settings)}." for number, settings in numbered)


def _chosen(settings: object) -> dict[str, object]:
    return TypeAdapter(type(settings)).dump_python(settings, exclude_defaults=True) or {}


def _listed(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items() if name != "revision")


def describe_machines(provenances: Iterable[Provenance]) -> str:
    return "; ".join(dict.fromkeys(_machine(provenance.hardware) for provenance in provenances))


def _machine(hardware: Mapping[str, str | int]) -> str:
    if not hardware:
        return "a processor"
    name = "{device}, {instructions}, {precision}, threads: {threads}".format(**hardware)
    processes = hardware.get("processes", 1)
    return name if processes == 1 else f"{name} in each of {processes} processes"


def describe_stand_ins(records: Sequence[Record], corpora: Iterable[str]) -> str:
    """A sentence that says which of these records' backbones and `corpora` are not the paper's."""
    if any(record.toy for record in records):
        return "Tiny models and toy stories stand in for the paper's."
    backbones = dict.fromkeys(r.recipe.backbone for r in records if isinstance(r, TrainingRecord))
    others = (name for name in backbones if name not in PAPERS_BACKBONES)
    notes = [f"{code_span(name)} stands in for the paper's backbone" for name in others]
    copies = (c for c in corpora if c in CORPUS_CAVEATS and used_our_copy(records, c))
    notes += [f"our {CORPORA[corpus]} {CORPUS_CAVEATS[corpus]}" for corpus in copies]
    return f"In these runs, {'; '.join(notes)}." if notes else ""


def used_our_copy(records: Iterable[Record], corpus: str) -> bool:
    """Whether any of `records` used the copy of `corpus` that is behind the committed records."""
    used = {item for record in records for item in record.split_fingerprints.items()}
    return bool(used & books_fingerprints(corpus).items())
