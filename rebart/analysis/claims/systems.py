"""The claims of the paper's sections 5, 5.1 and 5.2: which system is better than which."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rebart.analysis.claims.verdicts import Find, Finding, above, check_claim, quoted, within
from rebart.analysis.probes import Probed, first_in_input_apart, purity_over_seeds
from rebart.analysis.published import published_score
from rebart.analysis.statistics import (
    Estimate,
    NoEvidence,
    Predictions,
    estimate,
    mean_interval,
    paired_difference,
    unpaired_difference,
)
from rebart.data.names import CORPORA

FindProbe = Callable[[str], Probed]
# Our NSF is another corpus than BERSON's, and BERSON has no score on Movie Plots.
LIKE_BERSON = ("neurips", "aan", "arxiv", "rocstories", "sind")
LONG = ("nsf", "arxiv", "movie_plots")
MAIN_RUN = "marker-rocstories"
TABLE_4 = {
    ("BART", "text-to-marker"): MAIN_RUN,
    ("BART", "text-to-text"): "text-rocstories",
    ("T5", "text-to-marker"): "t5-marker",
    ("T5", "text-to-text"): "t5-text",
}
PROBES = {"bart": "BART-large", "t5": "T5-large", "bart-base": "BART-base"}


def on_bersons_test_set(find: Find, corpus: str) -> Predictions:
    """Our predictions for the test set that BERSON used: on NeurIPS, that of 402 abstracts."""
    run = f"marker-{corpus}"
    return find(run, f"{corpus}.test-402") or find(run, corpus)


def beats_berson(find: Find, metric: str) -> Finding:
    def measure(corpus: str) -> Estimate:
        theirs = quoted(published_score("BERSON", corpus, metric))
        return estimate(on_bersons_test_set(find, corpus), metric).minus(theirs)

    label = "PMR" if metric == "pmr" else "τ"
    return check_claim(
        f"RE-BART beats BERSON, the best earlier system, in {label}.",
        f"Our {label} minus BERSON's quoted one is above 0 on each corpus that is like BERSON's.",
        {corpus: CORPORA[corpus] for corpus in LIKE_BERSON},
        measure,
        scale=metric,
        against_published=True,
    )


def movie_plots_are_hardest(find: Find) -> Finding:
    def pmr(corpus: str) -> Estimate:
        return estimate(find(f"marker-{corpus}", corpus), "pmr")

    return check_claim(
        "RE-BART does worst on Movie Plots.",
        "The PMR of each other corpus, minus that of Movie Plots, is above 0.",
        {corpus: name for corpus, name in CORPORA.items() if corpus != "movie_plots"},
        lambda corpus: unpaired_difference(pmr(corpus), pmr("movie_plots")),
        scale="pmr",
        rests_on=("movie_plots",),
    )


def markers_beat_text(find: Find) -> Finding:
    return check_claim(
        "Text-to-marker beats text-to-text on every corpus.",
        "At this budget, its lead in PMR on the same documents is above 0 on each corpus.",
        CORPORA,
        lambda corpus: _marker_lead(find, corpus, "pmr"),
        scale="pmr",
    )


def text_struggles_when_long(find: Find) -> Finding:
    def measure(corpus: str) -> Estimate:
        short = [_marker_lead(find, other, "tau") for other in CORPORA if other not in LONG]
        return unpaired_difference(
            _marker_lead(find, corpus, "tau"), max(short, key=lambda interval: interval.value)
        )

    return check_claim(
        "Text-to-text struggles most on NSF, arXiv and Movie Plots.",
        "At this budget, the markers' lead in τ on each, minus their greatest on any other corpus, "
        "is above 0.",
        {corpus: CORPORA[corpus] for corpus in LONG},
        measure,
    )


def text_degenerates(find: Find) -> Finding:
    return check_claim(
        "On long inputs, text-to-text writes what the input does not hold.",
        "At this budget, the share of outputs that are no verbatim copy is above 0.05.",
        {corpus: CORPORA[corpus] for corpus in LONG},
        lambda corpus: mean_interval([not p.verbatim for p in find(f"text-{corpus}", corpus)]),
        partial(above, threshold=0.05),
    )


def markers_help_either_backbone(find: Find) -> Finding:
    return check_claim(
        "Text-to-marker beats text-to-text with either backbone.",
        "At this budget, its lead in PMR on ROCStories is above 0 with each.",
        {"BART": "BART", "T5": "T5"},
        lambda model: _lead(
            find, TABLE_4[model, "text-to-marker"], TABLE_4[model, "text-to-text"], "pmr"
        ),
        scale="pmr",
    )


def bart_beats_t5(find: Find) -> Finding:
    return check_claim(
        "BART beats T5 in either format.",
        "At this budget, its lead in PMR on ROCStories is above 0 in each.",
        {setup: setup for setup in ("text-to-marker", "text-to-text")},
        lambda setup: _lead(find, TABLE_4["BART", setup], TABLE_4["T5", setup], "pmr"),
        scale="pmr",
    )


def bart_is_purer(probe: FindProbe) -> Finding:
    def purity(name: str) -> Estimate:
        return purity_over_seeds(probe(name), probe(name).positions)

    return check_claim(
        "Before it is tuned to order, BART groups sentences by their true position better than T5.",
        "BART-large's mean cluster purity, minus T5-large's, is above 0.",
        {"bart": "purity"},
        lambda name: unpaired_difference(purity(name), purity("t5")),
    )


def first_in_input_cluster(probe: FindProbe) -> Finding:
    return check_claim(
        "In both projections, the sentences that open the shuffled input form their own cluster.",
        "Of their ten nearest neighbours, the share that open an input too is above 0.8.",
        {name: PROBES[name] for name in ("bart", "t5")},
        lambda name: first_in_input_apart(probe(name)),
        partial(above, threshold=0.8),
    )


def shuffled_targets_teach_nothing(find: Find) -> Finding:
    return check_claim(
        "Trained on shuffled targets, the model does no better than chance.",
        "Its τ is within 0.05 of 0.",
        {"shuffled-targets": "τ"},
        lambda run: estimate(find(run, "rocstories"), "tau"),
        partial(within, target=0, margin=0.05),
    )


def markers_matter(find: Find) -> Finding:
    finding = check_claim(
        "Without markers, the model does clearly worse.",
        "At this budget, the final setup's lead in Acc and in τ is above 0.",
        {"acc_pooled": "Acc", "tau": "τ"},
        lambda metric: _lead(find, MAIN_RUN, "no-markers", metric),
    )
    with suppress(NoEvidence):
        without, main = (
            estimate(find(run, "rocstories"), "pmr") for run in ("no-markers", MAIN_RUN)
        )
        if without.value < main.value / 2:
            return finding.with_note(
                f"The run without markers barely learned (PMR {100 * without.value:.1f}), so the "
                "gap is no estimate of what markers are worth after a full training."
            )
    return finding


def marker_order_hardly_matters(find: Find) -> Finding:
    return check_claim(
        "Random markers do nearly as well as sequential ones.",
        "At this budget, the final setup's lead in Acc and in τ is within 0.03 of 0.",
        {"acc_pooled": "Acc", "tau": "τ"},
        lambda metric: _lead(find, MAIN_RUN, "random-markers", metric),
        partial(within, target=0, margin=0.03),
    )


def main_results(find: Find) -> list[Finding]:
    rules = (movie_plots_are_hardest, markers_beat_text, text_struggles_when_long, text_degenerates)
    return [beats_berson(find, "pmr"), beats_berson(find, "tau"), *(rule(find) for rule in rules)]


def bart_vs_t5(find: Find, probe: FindProbe) -> list[Finding]:
    tuned = [markers_help_either_backbone(find), bart_beats_t5(find)]
    return [*tuned, bart_is_purer(probe), first_in_input_cluster(probe)]


def ablations(find: Find) -> list[Finding]:
    rules = (shuffled_targets_teach_nothing, markers_matter, marker_order_hardly_matters)
    return [rule(find) for rule in rules]


def _marker_lead(find: Find, corpus: str, metric: str) -> Estimate:
    return paired_difference(
        find(f"marker-{corpus}", corpus), find(f"text-{corpus}", corpus), metric
    )


def _lead(find: Find, first: str, second: str, metric: str) -> Estimate:
    return paired_difference(find(first, "rocstories"), find(second, "rocstories"), metric)
