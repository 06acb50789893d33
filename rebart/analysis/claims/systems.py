"""The claims of the paper's sections 5, 5.1 and 5.2: which system is better than which."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rebart.analysis.claims.verdicts import Find, Finding, above, check_claim, quoted, within
from rebart.analysis.estimates import Predictions, estimate, paired_difference
from rebart.analysis.probes import Probed, place_cluster, purity_over_seeds
from rebart.corpora.names import CORPORA
from rebart.published import published_score
from rebart.statistics import Estimate, NoEvidence, mean_interval, unpaired_difference

FindProbe = Callable[[str], Probed]
WITH_BERSON = {corpus: name for corpus, name in CORPORA.items() if corpus != "movie_plots"}
LONG = ("nsf", "arxiv", "movie_plots")
MARKERS, TEXT = "RE-BART", "BART (fine-tuned)"  # as Table 3 calls them
MAIN_RUN, STORIES = "marker-rocstories", ("rocstories",)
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


def beats_berson(find: Find, metric: str = "pmr") -> Finding:
    def measure(corpus: str) -> Estimate:
        theirs = quoted(published_score("BERSON", corpus, metric))
        return estimate(on_bersons_test_set(find, corpus), metric).minus(theirs)

    label = "PMR" if metric == "pmr" else "τ"
    return check_claim(
        f"RE-BART beats BERSON, the best earlier system, in {label}.",
        f"Our {label} minus BERSON's quoted one is above 0 on each corpus that has one.",
        WITH_BERSON,
        measure,
        scale=metric,
        budget_matters=True,
    )


def beats_berson_in_tau(find: Find) -> Finding:
    return beats_berson(find, "tau")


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
        "Writing markers beats writing the text, on every corpus.",
        "The markers' PMR minus the text model's, on the same documents, is above 0 on each "
        "corpus.",
        CORPORA,
        lambda corpus: _marker_lead(find, corpus, "pmr"),
        scale="pmr",
        budget_matters=True,
    )


def markers_lead_as_published(find: Find) -> Finding:
    """A short training cannot be what fails this rule: markers may take their published score."""

    def measure(corpus: str) -> Estimate:
        markers, text = (quoted(published_score(m, corpus, "pmr")) for m in (MARKERS, TEXT))
        over_ours = estimate(find(f"text-{corpus}", corpus), "pmr").negated().minus(-markers)
        lead = max(_marker_lead(find, corpus, "pmr"), over_ours, key=lambda each: each.value)
        return lead.minus((markers - text) / 2)

    return check_claim(
        "Markers beat text by the published margin.",
        "The markers' lead in PMR over our text model, minus half of their published lead, is "
        "above 0 on each corpus. Markers get their published PMR wherever it is higher than ours.",
        CORPORA,
        measure,
        scale="pmr",
    )


def text_struggles_when_long(find: Find) -> Finding:
    def measure(corpus: str) -> Estimate:
        short = [_marker_lead(find, other, "tau") for other in CORPORA if other not in LONG]
        return unpaired_difference(
            _marker_lead(find, corpus, "tau"), max(short, key=lambda interval: interval.value)
        )

    return check_claim(
        "Markers lead text by most on NSF, arXiv and Movie Plots.",
        "The markers' lead in τ on each, minus their greatest lead on any other corpus, is above "
        "0.",
        {corpus: CORPORA[corpus] for corpus in LONG},
        measure,
        budget_matters=True,
    )


def text_degenerates(find: Find) -> Finding:
    def measure(corpus: str) -> Estimate:
        counts = [p.new_words for p in find(f"text-{corpus}", corpus)]
        return mean_interval([count > 0 for count in counts if count is not None])

    finding = check_claim(
        "On long inputs, the model that writes text makes up words that the input does not hold.",
        "Over 5% of its outputs hold a word that is nowhere in the input.",
        {corpus: CORPORA[corpus] for corpus in LONG},
        measure,
        partial(above, threshold=0.05),
        scale="acc_pooled",
    )
    if any(p.new_words is None for c in LONG for p in find(f"text-{c}", c)):
        return finding.with_note("Some of these runs were recorded without a count of such words.")
    return finding


def markers_help_either_backbone(find: Find) -> Finding:
    return check_claim(
        "Writing markers beats writing the text, with BART and with T5.",
        "The markers' PMR minus the text model's is above 0 on ROCStories, with each.",
        {"BART": "BART", "T5": "T5"},
        lambda model: _lead(
            find, TABLE_4[model, "text-to-marker"], TABLE_4[model, "text-to-text"], "pmr"
        ),
        scale="pmr",
        rests_on=STORIES,
        budget_matters=True,
    )


def bart_beats_t5(find: Find) -> Finding:
    return check_claim(
        "BART beats T5, whether they write markers or text.",
        "BART's PMR minus T5's is above 0 on ROCStories, in each format.",
        {setup: setup for setup in ("text-to-marker", "text-to-text")},
        lambda setup: _lead(find, TABLE_4["BART", setup], TABLE_4["T5", setup], "pmr"),
        scale="pmr",
        rests_on=STORIES,
    )


def bart_is_purer(probe: FindProbe) -> Finding:
    def purity(name: str) -> Estimate:
        return purity_over_seeds(probe(name), probe(name).positions)

    return check_claim(
        "Before it is tuned to order, BART groups sentences by their true position better than T5.",
        "BART-large's mean cluster purity, minus T5-large's, is above 0.",
        {"bart": "purity"},
        lambda name: unpaired_difference(purity(name), purity("t5")),
        scale="acc_pooled",
    )


def first_in_input_cluster(probe: FindProbe) -> Finding:
    return check_claim(
        "In untuned BART and T5, the sentences that come first in a shuffled input form a cluster.",
        "Over 80% of their ten nearest neighbours come first too. The bar is ours; chance is 20%.",
        {name: PROBES[name] for name in ("bart", "t5")},
        lambda name: place_cluster(probe(name), place=0),
        partial(above, threshold=0.8),
        scale="acc_pooled",
    )


def shuffled_targets_teach_nothing(find: Find) -> Finding:
    return check_claim(
        "Trained on arbitrary orders, RE-BART does no better than chance.",
        "Its τ is within 0.05 of 0.",
        {"shuffled-targets": "τ"},
        lambda run: estimate(find(run, "rocstories"), "tau"),
        partial(within, target=0, margin=0.05),
        rests_on=STORIES,
    )


def markers_matter(find: Find) -> Finding:
    finding = check_claim(
        "Without markers in its input, RE-BART does clearly worse.",
        "The full model's lead in Acc and in τ is above 0.",
        {"acc_pooled": "Acc (pooled)", "tau": "τ"},
        lambda metric: _lead(find, MAIN_RUN, "no-markers", metric),
        rests_on=STORIES,
    )
    with suppress(NoEvidence):
        without, main = (
            estimate(find(run, "rocstories"), "pmr") for run in ("no-markers", MAIN_RUN)
        )
        if without.value < main.value / 2:
            return finding.with_note(
                f"The run without markers barely learned to get a whole story right (PMR "
                f"{100 * without.value:.1f}), so the gap is no estimate of what markers are worth "
                "after a full training."
            )
    return finding


def marker_order_hardly_matters(find: Find) -> Finding:
    return check_claim(
        "Markers with random numbers do nearly as well as markers numbered 0, 1, 2.",
        "The full model's lead is within 3 points of 0 in Acc, and within 0.03 in τ.",
        {"acc_pooled": "Acc (pooled)", "tau": "τ"},
        lambda metric: _lead(find, MAIN_RUN, "random-markers", metric),
        partial(within, target=0, margin=0.03),
        rests_on=STORIES,
    )


MAIN = beats_berson, beats_berson_in_tau, movie_plots_are_hardest
OF_PAIRS = markers_beat_text, markers_lead_as_published, text_struggles_when_long, text_degenerates
ABLATIONS = shuffled_targets_teach_nothing, markers_matter, marker_order_hardly_matters


def _marker_lead(find: Find, corpus: str, metric: str) -> Estimate:
    return paired_difference(
        find(f"marker-{corpus}", corpus), find(f"text-{corpus}", corpus), metric
    )


def _lead(find: Find, first: str, second: str, metric: str) -> Estimate:
    return paired_difference(find(first, "rocstories"), find(second, "rocstories"), metric)
