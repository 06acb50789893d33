"""The claims of the poster's discussion, each as a rule over test predictions."""

from collections.abc import Mapping, Sequence
from functools import partial

from sklearn.metrics import silhouette_samples

from rebart.analysis.breakdowns import assigned
from rebart.analysis.claims.verdicts import Finding, above, check_claim, within
from rebart.analysis.estimates import Predictions, estimate, paired_difference
from rebart.corpora.names import CATEGORIES
from rebart.experiments.records import Point
from rebart.published import published_poster
from rebart.statistics import Estimate, mean_interval, unpaired_difference

ByModel = Mapping[tuple[str, str], Predictions]  # by category and method
ANY, PEOPLE = "wikipedia_any", "wikipedia_people"
DIMENSIONS = 100
TAU_MARGIN = 0.05
SLIGHT_STRUCTURE = 0.1


def position_has_meaning(tested: ByModel) -> Finding:
    return _all_above(
        "A fragment's words tell something of its position in a Wikipedia article.",
        "Naive Bayes's τ is above 0 in each category.",
        {name: _tau(tested, c, "naive-bayes") for c, name in CATEGORIES.items()},
    )


def like_articles_are_easier(tested: ByModel) -> Finding:
    mixed = _tau(tested, ANY, "naive-bayes")
    alike = {name: _tau(tested, c, "naive-bayes") for c, name in CATEGORIES.items() if c != ANY}
    return _all_above(
        "Articles of one category are easier to order than a mix of all kinds.",
        "Naive Bayes's τ in each category, minus its τ in Any, is above 0.",
        {name: unpaired_difference(tau, mixed) for name, tau in alike.items()},
    )


def people_are_easiest(tested: ByModel) -> Finding:
    people = _tau(tested, PEOPLE, "centroids")
    others = {name: _tau(tested, c, "centroids") for c, name in CATEGORIES.items() if c != PEOPLE}
    return _all_above(
        "Articles on people are the easiest to order.",
        "Supervised K-means's τ on People, minus its τ in each other category, is above 0.",
        {name: unpaired_difference(people, tau) for name, tau in others.items()},
    )


def best_score(tested: ByModel) -> Finding:
    theirs = published_poster()[PEOPLE, "centroids", "test", "tau"]
    interval = _tau(tested, PEOPLE, "centroids")
    finding = check_claim(
        f"Supervised K-means reaches a τ of {theirs:.2f} on articles about people.",
        f"Our τ is within {TAU_MARGIN} of that.",
        {PEOPLE: CATEGORIES[PEOPLE]},
        lambda _: interval,
        partial(within, target=theirs, margin=TAU_MARGIN),
    )
    one_to_one = estimate(assigned(tested[PEOPLE, "centroids"]), "tau")
    return finding.with_note(
        f"With a one-to-one assignment of positions, τ is {one_to_one.value:.3f} "
        f"[{one_to_one.low:.3f}, {one_to_one.high:.3f}]."
    )


def sums_rival_ngrams(tested: ByModel) -> Finding:
    gaps = {
        name: paired_difference(tested[c, "centroids"], tested[c, "naive-bayes"], "tau")
        for c, name in CATEGORIES.items()
    }
    return _all_above(
        "K-means on sums of GloVe vectors does about as well as Naive Bayes on n-grams.",
        f"Supervised K-means's τ, minus Naive Bayes's, is above −{TAU_MARGIN} in each category.",
        gaps,
        -TAU_MARGIN,
    )


def transitions_are_harder(tested: ByModel) -> Finding:
    gaps = {
        name: unpaired_difference(_tau(tested, c, "centroids"), _tau(tested, c, "transitions"))
        for c, name in CATEGORIES.items()
    }
    return _all_above(
        "Scoring pairs of fragments does worse than giving each fragment a position.",
        "On the same features, supervised K-means's τ minus the regression's is above 0 in each "
        "category.",
        gaps,
    )


def sums_form_clusters(points: Mapping[str, Sequence[Point]]) -> Finding:
    return _all_above(
        "Under PCA, the fragments' GloVe sums cluster by position.",
        f"The positions' mean silhouette is above {SLIGHT_STRUCTURE} in each category.",
        {
            CATEGORIES[category]: _silhouette(category_points)
            for category, category_points in points.items()
        },
        SLIGHT_STRUCTURE,
    )


def findings(
    tested: ByModel, points: Mapping[str, Sequence[Point]], dimensions: int
) -> dict[str, Finding]:
    """Each claim's finding. One that turns on the scaling of the sums says so."""

    def on_sums(finding: Finding) -> Finding:
        note = f"Our word vectors have {dimensions} dimensions, and the poster's {DIMENSIONS}."
        return finding if dimensions == DIMENSIONS else finding.with_note(note)

    results = {}
    for rule in RULES:
        finding, scaled = rule(tested), rule(with_unit_sums(tested))
        if scaled != finding:
            finding = on_sums(finding).with_note(
                f"With sums of unit length, which the poster may have used: {scaled.verdict}."
            )
        results[rule.__name__] = finding
    return results | {"sums_form_clusters": on_sums(sums_form_clusters(points))}


def with_unit_sums(tested: ByModel) -> ByModel:
    """`tested`, as if supervised K-means had been given sums of unit length."""
    return {**tested, **{(c, "centroids"): tested[c, "centroids-unit"] for c in CATEGORIES}}


RULES = (
    position_has_meaning,
    like_articles_are_easier,
    people_are_easiest,
    best_score,
    sums_rival_ngrams,
    transitions_are_harder,
)


def _all_above(claim: str, rule: str, evidence: dict[str, Estimate], least: float = 0) -> Finding:
    labels = {label: label for label in evidence}
    test = partial(above, threshold=least)
    return check_claim(claim, rule, labels, evidence.__getitem__, test, rests_on=(*CATEGORIES,))


def _tau(tested: ByModel, category: str, method: str) -> Estimate:
    return estimate(tested[category, method], "tau")


def _silhouette(points: Sequence[Point]) -> Estimate:
    widths = silhouette_samples([(p.x, p.y) for p in points], [p.position for p in points])
    return mean_interval(widths)
