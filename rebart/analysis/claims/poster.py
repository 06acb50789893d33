"""The claims of the poster's discussion, each as a rule over test outcomes."""

from collections.abc import Mapping, Sequence

from sklearn.metrics import silhouette_samples

from rebart.analysis.intervals import Estimate, difference, estimate, share
from rebart.analysis.metrics import Outcome
from rebart.analysis.published import published_poster
from rebart.analysis.verdicts import Finding, above, all_of, gap, within
from rebart.data.names import CATEGORIES
from rebart.experiments.records import Point

Outcomes = Mapping[tuple[str, str], Sequence[Outcome]]  # by category and method
ANY, PEOPLE = "wikipedia_any", "wikipedia_people"
TAU_MARGIN = 0.05
SLIGHT_STRUCTURE = 0.1


def position_has_meaning(outcomes: Outcomes) -> Finding:
    return _all_above(
        "A fragment's words tell something of its position.",
        "Naive Bayes's τ is above 0 in each category.",
        {name: _tau(outcomes, c, "naive-bayes") for c, name in CATEGORIES.items()},
    )


def like_articles_are_easier(outcomes: Outcomes) -> Finding:
    mixed = _tau(outcomes, ANY, "naive-bayes")
    alike = {name: _tau(outcomes, c, "naive-bayes") for c, name in CATEGORIES.items() if c != ANY}
    return _all_above(
        "Articles of like structure give the best results.",
        "Naive Bayes's τ in each category, minus its τ in Any, is above 0.",
        {name: gap(tau, mixed) for name, tau in alike.items()},
    )


def people_are_easiest(outcomes: Outcomes) -> Finding:
    people = _tau(outcomes, PEOPLE, "centroids")
    others = {name: _tau(outcomes, c, "centroids") for c, name in CATEGORIES.items() if c != PEOPLE}
    return _all_above(
        "People are the easiest category.",
        "Supervised K-means's τ on People, minus its τ in each other category, is above 0.",
        {name: gap(people, tau) for name, tau in others.items()},
    )


def best_score(outcomes: Outcomes) -> Finding:
    theirs = published_poster()[PEOPLE, "centroids", "test", "tau"]
    found = _tau(outcomes, PEOPLE, "centroids")
    return Finding(
        f"Supervised K-means reaches a τ of {theirs:.2f} on People.",
        f"Our τ is within {TAU_MARGIN} of that.",
        within(found, theirs, TAU_MARGIN),
        {CATEGORIES[PEOPLE]: found},
    )


def sums_rival_ngrams(outcomes: Outcomes) -> Finding:
    gaps = {
        name: difference(outcomes[c, "centroids"], outcomes[c, "naive-bayes"], "tau")
        for c, name in CATEGORIES.items()
    }
    return _all_above(
        "K-means on GloVe sums does surprisingly well.",
        f"Supervised K-means's τ, minus Naive Bayes's, is above −{TAU_MARGIN} in each category.",
        gaps,
        -TAU_MARGIN,
    )


def transitions_are_harder(outcomes: Outcomes) -> Finding:
    gaps = {
        name: gap(_tau(outcomes, c, "centroids"), _tau(outcomes, c, "transitions"))
        for c, name in CATEGORIES.items()
    }
    return _all_above(
        "The transitional approach does worse than k fragments.",
        "On the same features, supervised K-means's τ minus the regression's is above 0 in each "
        "category.",
        gaps,
    )


def sums_form_clusters(points: Mapping[str, Sequence[Point]]) -> Finding:
    return _all_above(
        "The GloVe sums form clusters under PCA.",
        f"The positions' mean silhouette is above {SLIGHT_STRUCTURE} in each category.",
        {CATEGORIES[category]: _silhouette(own) for category, own in points.items()},
        SLIGHT_STRUCTURE,
    )


RULES = (
    position_has_meaning,
    like_articles_are_easier,
    people_are_easiest,
    best_score,
    sums_rival_ngrams,
    transitions_are_harder,
)


def _all_above(claim: str, rule: str, found: dict[str, Estimate], threshold: float = 0) -> Finding:
    return Finding(claim, rule, all_of(above(each, threshold) for each in found.values()), found)


def _tau(outcomes: Outcomes, category: str, method: str) -> Estimate:
    return estimate(outcomes[category, method], "tau")


def _silhouette(points: Sequence[Point]) -> Estimate:
    widths = silhouette_samples([(p.x, p.y) for p in points], [p.position for p in points])
    return share(widths)
