"""Putting each chapter's claims to a study's runs."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from rebart.analysis.claims import poster, systems, transfer, trends
from rebart.analysis.claims.verdicts import Evidence, Find, Finding, most_faithful
from rebart.analysis.estimates import Predictions
from rebart.analysis.text_scoring import Matching, matched
from rebart.corpora.names import CATEGORIES, CORPORA
from rebart.experiments.records import BaselineRecord
from rebart.report.descriptions import STAND_INS

if TYPE_CHECKING:
    from rebart.report.study import Study


def judge(study: "Study", chapter: str, matching: Matching) -> list[Finding]:
    """The chapter's findings, before any allowance for stand-ins and small budgets."""
    studies = [study.lora] if chapter == "poster" else [*study.by_recipe.values()]
    versions = [_findings_of(each, chapter, matching, named=len(studies) > 1) for each in studies]
    return [most_faithful(alike) for alike in zip(*versions, strict=True)]


def _findings_of(study: "Study", chapter: str, matching: Matching, named: bool) -> list[Finding]:
    def find(run: str, evaluation: str) -> Predictions:
        predictions = study.predictions(run, evaluation)
        return predictions if matching == "loose" else matched(predictions, matching)

    def described(case: Evidence, of_pairs: bool) -> Evidence:
        corpora = case.corpora if case.interval else ()
        trained = [corpus for corpus in corpora if corpus in CORPORA]
        runs = {c: study.longest_pair(c)[0] if of_pairs else f"marker-{c}" for c in trained}
        return replace(
            case,
            recipe=study.recipe_name if named and trained else "",
            stand_ins=tuple(STAND_INS[c] for c in corpora if study.is_stand_in(c)),
            budgets={c: study.budget(c, run) for c, run in runs.items() if run in study.runs},
        )

    return [
        replace(f, evidence={k: described(case, f.of_pairs) for k, case in f.evidence.items()})
        for f in CLAIM_CHAPTERS[chapter](study, find)
    ]


def _main_findings(study: "Study", find: Find) -> list[Finding]:
    def in_longest_pair(run: str, corpus: str) -> Predictions:
        markers, text = study.longest_pair(corpus)
        return find(text if run.startswith("text-") else markers, corpus)

    return systems.main_results(find, in_longest_pair)


def _backbone_findings(study: "Study", find: Find) -> list[Finding]:
    *tuned, purity, clusters = systems.bart_vs_t5(find, study.probe)
    probe = study.profile.probes.get("bart")
    if probe and "mnli" in probe.backbone:
        note = "Our BART-large is not quite untuned: it has been tuned on MNLI."
        purity, clusters = purity.with_note(note), clusters.with_note(note)
    return [*tuned, purity, clusters]


def _poster_findings(study: "Study", _: Find) -> list[Finding]:
    points = {category: study.projection(f"poster-{category}") for category in CATEGORIES}
    record = study.record("poster-wikipedia_any")
    dimensions = record.vectors_shape[1] if isinstance(record, BaselineRecord) else 0
    return poster.findings(study.poster_tests(), points, dimensions)


CLAIM_CHAPTERS: dict[str, Callable[["Study", Find], list[Finding]]] = {
    "main_results": _main_findings,
    "bart_vs_t5": _backbone_findings,
    "ablations": lambda _, find: systems.ablations(find),
    "zero_shot": lambda _, find: transfer.zero_shot(find),
    "shuffling": lambda _, find: trends.shuffling(find),
    "length": lambda _, find: trends.length(find),
    "position": lambda _, find: trends.position(find),
    "errors": lambda _, find: [trends.errors_are_near(find)],
    "attention": lambda study, _: [trends.attention_stays_near_markers(study.attention)],
    "poster": _poster_findings,
}
