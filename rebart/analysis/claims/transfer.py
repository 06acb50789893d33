"""The claims of the paper's section 5.3: how a model does on corpora that it never saw."""

from functools import partial

from rebart.analysis.claims.verdicts import Find, Finding, above, check_claim, quoted
from rebart.analysis.estimates import estimate, paired_difference
from rebart.corpora.names import CORPORA
from rebart.experiments.plan import ZERO_SHOT_CORPORA
from rebart.published import published_score
from rebart.statistics import Estimate

# The four transfers that the paper cites. As published, they lose 0.03 to 0.11 of τ.
ACROSS_DOMAINS = (
    ("movie_plots", "aan"),
    ("movie_plots", "nsf"),
    ("aan", "rocstories"),
    ("nsf", "rocstories"),
)


def movie_plots_beat_berson(find: Find) -> Finding:
    def measure(corpus: str) -> Estimate:
        theirs = quoted(published_score("BERSON", corpus, "pmr"))
        return estimate(find("marker-movie_plots", corpus), "pmr").minus(theirs)

    return check_claim(
        "Trained only on Movie Plots, RE-BART beats BERSON in PMR on NeurIPS, AAN, ROCStories and"
        " SIND.",
        "Its PMR minus BERSON's quoted one is above 0 on each corpus.",
        {corpus: CORPORA[corpus] for corpus in ("neurips", "aan", "rocstories", "sind")},
        measure,
        scale="pmr",
        rests_on=("movie_plots",),
    )


def movie_plots_transfer_best(find: Find) -> Finding:
    return check_claim(
        "Of the models trained on another corpus, that of Movie Plots does best on AAN and NSF.",
        "Its PMR minus that of each other such model is above 0 on both.",
        _rivals("movie_plots", ["aan", "nsf"]),
        lambda case: _lead(find, "movie_plots", case[0], case[1], "pmr"),
        scale="pmr",
        rests_on=("movie_plots",),
    )


def rocstories_transfer_worst(find: Find) -> Finding:
    return check_claim(
        "The model trained on ROCStories transfers worst to other corpora.",
        "On each corpus, every other zero-shot model's τ minus the ROCStories model's is above 0. "
        "Invalid outputs, of which that model has many, are repaired first.",
        _rivals("rocstories", [corpus for corpus in ZERO_SHOT_CORPORA if corpus != "rocstories"]),
        lambda case: _lead(find, case[0], "rocstories", case[1], "tau"),
    )


def rocstories_serve_sind(find: Find) -> Finding:
    return check_claim(
        "The model trained on ROCStories does reasonably well on SIND.",
        "Its τ there is above 0.5 (published: 0.54).",
        {"rocstories": "τ"},
        lambda trained: estimate(find(f"marker-{trained}", "sind"), "tau"),
        partial(above, threshold=0.5),
        budget_matters=True,
    )


def domains_are_crossed(find: Find) -> Finding:
    return check_claim(
        "The four transfers between narratives and abstracts that the paper cites lose little.",
        "In each, τ minus that of the test corpus's own model is above −0.15.",
        {(a, b): f"{CORPORA[a]} → {CORPORA[b]}" for a, b in ACROSS_DOMAINS},
        lambda pair: _lead(find, pair[0], pair[1], pair[1], "tau"),
        partial(above, threshold=-0.15),
    )


RULES = (
    movie_plots_beat_berson,
    movie_plots_transfer_best,
    rocstories_transfer_worst,
    rocstories_serve_sind,
    domains_are_crossed,
)


def _rivals(trained: str, tested: list[str]) -> dict[tuple[str, str], str]:
    """The other zero-shot transfers to the corpora in `tested`, as (from, to), with labels."""
    return {
        (source, target): f"against {CORPORA[source]}, on {CORPORA[target]}"
        for target in tested
        for source in ZERO_SHOT_CORPORA
        if source not in (trained, target)
    }


def _lead(find: Find, first: str, second: str, tested: str, metric: str) -> Estimate:
    return paired_difference(
        find(f"marker-{first}", tested), find(f"marker-{second}", tested), metric
    )
