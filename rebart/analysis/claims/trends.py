"""The claims of the paper's section 6: what makes a document or a sentence hard."""

from collections.abc import Callable
from functools import partial
from itertools import product

import pandas as pd

from rebart.analysis.breakdowns import by_document, by_sentence, mean, part_difference, slope
from rebart.analysis.claims.verdicts import Find, Finding, above, below, check_claim, quoted, within
from rebart.analysis.probes import attention_shares, token_kinds
from rebart.corpora.names import CORPORA
from rebart.experiments.records import AttentionMap
from rebart.published import published_value
from rebart.statistics import Estimate, mean_interval, unpaired_difference

OF_MANY_LENGTHS = {c: name for c, name in CORPORA.items() if c not in ("rocstories", "sind")}
TABLE_7 = ("arxiv", "sind")
ENDS = {"head": "first", "tail": "last"}
FEW_SWAPS = 6


def shuffling_hurts(find: Find) -> Finding:
    return check_claim(
        "The more a document is shuffled, the lower it scores.",
        "The slope of a document's accuracy against its degree of shuffling, d/n, is below 0 on "
        "each corpus.",
        CORPORA,
        lambda corpus: slope(_documents(find, corpus), "shuffling", "acc"),
        below,
        scale="acc_pooled",
    )


def shuffling_itself_hurts(find: Find) -> Finding:
    return check_claim(
        "A more shuffled document scores lower than a less shuffled one of the same length.",
        "Within each length, the slope of accuracy against d/n is below 0 on each corpus.",
        CORPORA,
        lambda corpus: slope(_documents(find, corpus), "shuffling", "acc", within="sentences"),
        below,
        scale="acc_pooled",
    ).with_note("The paper implies this, and does not test it.")


def displacement_hardly_matters(find: Find) -> Finding:
    return check_claim(
        "How far the shuffle has moved a sentence hardly affects its accuracy.",
        "The slope of its accuracy against |i − j|/n is within 15 points of 0 on each corpus.",
        CORPORA,
        lambda corpus: slope(_sentences(find, corpus), "displacement", "acc"),
        partial(within, target=0, margin=0.15),
        scale="acc_pooled",
    )


def length_hurts(find: Find) -> Finding:
    return check_claim(
        "Scores fall as documents get longer.",
        "The change in accuracy for each further sentence is below 0 on each corpus.",
        OF_MANY_LENGTHS,
        lambda corpus: slope(_documents(find, corpus), "sentences", "acc"),
        below,
        scale="acc_pooled",
    )


def tau_falls_slower(find: Find) -> Finding:
    def measure(corpus: str) -> Estimate:
        return slope(_documents(find, corpus).eval("lead = tau - acc"), "sentences", "lead")

    return check_claim(
        "Kendall's τ falls more slowly with a document's length than accuracy does.",
        "For each further sentence, the change in τ minus that in accuracy (as a fraction) is "
        "above 0 on each corpus.",
        OF_MANY_LENGTHS,
        measure,
    )


def nsf_and_arxiv_fall_most(find: Find) -> Finding:
    def measure(pair: tuple[str, str]) -> Estimate:
        frames = [_documents(find, corpus) for corpus in pair]
        shared = set.intersection(*(set(frame["sentences"]) for frame in frames))
        slopes = (slope(f[f["sentences"].isin(shared)], "sentences", "acc") for f in frames)
        return unpaired_difference(*slopes)

    pairs = product(("nsf", "arxiv"), ("neurips", "aan", "movie_plots"))
    return check_claim(
        "Accuracy falls fastest with document length on NSF and arXiv.",
        "On each, the slope of accuracy minus that on each other corpus is below 0, over the "
        "lengths that both have.",
        {(first, other): f"{CORPORA[first]} − {CORPORA[other]}" for first, other in pairs},
        measure,
        below,
        scale="acc_pooled",
    )


def first_is_easiest(find: Find) -> Finding:
    def measure(corpus: str) -> Estimate:
        sentences = _sentences(find, corpus)
        leads = [part_difference(sentences, "head", other) for other in ("middle", "tail")]
        return min(leads, key=lambda interval: interval.low)

    return check_claim(
        "A document's first sentence is the easiest to place.",
        "Its accuracy, minus the better of the middle's and the last's, is above 0 on each corpus.",
        CORPORA,
        measure,
        scale="acc_pooled",
    )


def accuracy_rises_at_the_end(find: Find) -> Finding:
    return check_claim(
        "A document's last sentence is easier to place than those in its middle.",
        "The last sentence's accuracy minus the middle's is above 0 on each corpus.",
        CORPORA,
        lambda corpus: part_difference(_sentences(find, corpus), "tail", "middle"),
        scale="acc_pooled",
    )


def movie_plots_end_worst(find: Find) -> Finding:
    return check_claim(
        "Of all corpora, Movie Plots has the last sentences that are hardest to place.",
        "Its accuracy on each other corpus, minus that on Movie Plots, is above 0.",
        {corpus: name for corpus, name in CORPORA.items() if corpus != "movie_plots"},
        lambda corpus: unpaired_difference(
            _end(find, corpus, "tail"), _end(find, "movie_plots", "tail")
        ),
        rests_on=("movie_plots",),
        scale="acc_pooled",
    )


def ends_beat_berson(find: Find) -> Finding:
    def measure(case: tuple[str, str]) -> Estimate:
        corpus, end = case
        theirs = published_value("table7", end, method="BERSON", dataset=CORPORA[corpus])
        return _end(find, corpus, end).minus(quoted(theirs))

    return check_claim(
        "RE-BART places first and last sentences better than any earlier system.",
        "Our accuracy minus BERSON's quoted one is above 0 for each.",
        {(c, end): f"{CORPORA[c]}'s {ENDS[end]} sentences" for c in TABLE_7 for end in ENDS},
        measure,
        budget_matters=True,
        scale="acc_pooled",
    )


def errors_are_near(find: Find) -> Finding:
    def measure(corpus: str) -> Estimate:
        wrong = _documents(find, corpus).query("pmr == 0")
        return mean(wrong.assign(near=wrong["swaps_off"] <= FEW_SWAPS), "near")

    return check_claim(
        f"About 70% of the wrong orders of Movie Plots are within {FEW_SWAPS} swaps of the truth.",
        "Their share is above 65%.",
        {"movie_plots": "share"},
        measure,
        partial(above, threshold=0.65),
        scale="acc_pooled",
    )


def attention_stays_near_markers(mapped: Callable[[], AttentionMap]) -> Finding:
    def measure(kind: str) -> Estimate:
        masks = token_kinds(mapped())
        theirs, others = (
            attention_shares(mapped(), masks[each]) / masks[each].sum() for each in (kind, "other")
        )
        return mean_interval((theirs - others).ravel())

    return check_claim(
        "On one story, the decoder attends to the markers, and to the tokens next to them.",
        "The share of a head's attention that such a token gets, minus that of any other token of "
        "the text, is above 0. The interval is over heads.",
        {"markers": "a marker", "neighbours": "a token next to one"},
        measure,
        rests_on=("rocstories",),
        scale="acc_pooled",
    )


SHUFFLING = shuffling_hurts, shuffling_itself_hurts, displacement_hardly_matters
LENGTH = length_hurts, tau_falls_slower, nsf_and_arxiv_fall_most
POSITION = first_is_easiest, accuracy_rises_at_the_end, movie_plots_end_worst, ends_beat_berson


def _documents(find: Find, corpus: str) -> pd.DataFrame:
    return by_document(find(f"marker-{corpus}", corpus))


def _sentences(find: Find, corpus: str) -> pd.DataFrame:
    return by_sentence(find(f"marker-{corpus}", corpus))


def _end(find: Find, corpus: str, end: str) -> Estimate:
    sentences = _sentences(find, corpus)
    return mean(sentences[sentences[end]], "acc")
