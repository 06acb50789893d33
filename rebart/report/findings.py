"""Putting each chapter's claims to a study's runs."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

from rebart.analysis.claims import poster, systems, transfer, trends
from rebart.analysis.claims.verdicts import Evidence, Find, Finding, most_faithful
from rebart.analysis.estimates import Predictions
from rebart.analysis.text_scoring import Matching, matched
from rebart.corpora.names import CATEGORIES, CORPORA
from rebart.experiments.records import BaselineRecord
from rebart.published import POSTER_MODELS
from rebart.report.descriptions import STAND_INS
from rebart.report.pairs import longest_pair

if TYPE_CHECKING:
    from rebart.report.study import Study

Findings = dict[str, Finding]  # by the names of their rules


def judge(study: "Study", chapter: str, matching: Matching = "loose") -> Findings:
    """The chapter's findings, before any allowance for stand-ins and small budgets."""
    studies = [study.lora] if chapter == "poster" else [*study.by_recipe.values()]
    versions = [_findings_of(each, chapter, matching, named=len(studies) > 1) for each in studies]
    return {name: most_faithful([each[name] for each in versions]) for name in versions[0]}


def _findings_of(study: "Study", chapter: str, matching: Matching, named: bool) -> Findings:
    def find(run: str, evaluation: str) -> Predictions:
        predictions = study.predictions(run, evaluation)
        return predictions if matching == "loose" else matched(predictions, matching)

    def described(case: Evidence, of_pairs: bool) -> Evidence:
        corpora = case.corpora if case.interval else ()
        trained = [corpus for corpus in corpora if corpus in CORPORA]
        runs = {c: longest_pair(study, c)[0] if of_pairs else f"marker-{c}" for c in trained}
        return replace(
            case,
            recipe=study.recipe_name if named and trained else "",
            stand_ins=tuple(STAND_INS[c] for c in corpora if study.is_stand_in(c)),
            budgets={c: study.budget(c, run) for c, run in runs.items() if run in study.runs},
        )

    return {
        name: replace(f, evidence={k: described(c, f.of_pairs) for k, c in f.evidence.items()})
        for name, f in CLAIM_CHAPTERS[chapter](study, find).items()
    }


def _applied(evidence: Any, *rules: Callable[[Any], Finding]) -> Findings:
    return {rule.__name__: rule(evidence) for rule in rules}


def _main_findings(study: "Study", find: Find) -> Findings:
    """Markers and text are compared in the pair of runs that was trained longest on each corpus."""

    def in_longest_pair(run: str, corpus: str) -> Predictions:
        markers, text = longest_pair(study, corpus)
        return find(markers if run == f"marker-{corpus}" else text, corpus)

    of_pairs = _applied(in_longest_pair, *systems.OF_PAIRS).items()
    return _applied(find, *systems.MAIN) | {n: replace(f, of_pairs=True) for n, f in of_pairs}


def _backbone_findings(study: "Study", find: Find) -> Findings:
    probed = _applied(study.probe, systems.bart_is_purer, systems.first_in_input_cluster)
    if (probe := study.profile.probes.get("bart")) and "mnli" in probe.backbone:
        note = "Our BART-large is not quite untuned: it has been tuned on MNLI."
        probed = {name: finding.with_note(note) for name, finding in probed.items()}
    return _applied(find, systems.markers_help_either_backbone, systems.bart_beats_t5) | probed


def _poster_findings(study: "Study", find: Find) -> Findings:
    models = product(CATEGORIES, (*POSTER_MODELS, "centroids-unit"))
    tested = {(c, model): find(f"poster-{c}", f"{model}.test") for c, model in models}
    points = {category: study.projection(f"poster-{category}") for category in CATEGORIES}
    record = study.record("poster-wikipedia_any")
    dimensions = record.vectors_shape[1] if isinstance(record, BaselineRecord) else 0
    return poster.findings(tested, points, dimensions)


CLAIM_CHAPTERS: dict[str, Callable[["Study", Find], Findings]] = {
    "main_results": _main_findings,
    "bart_vs_t5": _backbone_findings,
    "ablations": lambda _, find: _applied(find, *systems.ABLATIONS),
    "zero_shot": lambda _, find: _applied(find, *transfer.RULES),
    "shuffling": lambda _, find: _applied(find, *trends.SHUFFLING),
    "length": lambda _, find: _applied(find, *trends.LENGTH),
    "position": lambda _, find: _applied(find, *trends.POSITION),
    "errors": lambda _, find: _applied(find, trends.errors_are_near),
    "attention": lambda study, _: _applied(study.attention, trends.attention_stays_near_markers),
    "poster": _poster_findings,
}
