"""The paper's seven corpora and the poster's four: our name for each, and theirs."""

from rebart.errors import UserError

CORPORA = {
    "neurips": "NeurIPS",
    "aan": "AAN",
    "nsf": "NSF",
    "arxiv": "arXiv",
    "rocstories": "ROCStories",
    "sind": "SIND",
    "movie_plots": "Movie Plots",
}
CATEGORIES = {
    "wikipedia_film": "Film",
    "wikipedia_people": "People",
    "wikipedia_cities": "Cities",
    "wikipedia_any": "Any",
}
TITLES = CORPORA | {name: f"Wikipedia, {title.lower()}" for name, title in CATEGORIES.items()}
SPLITS = ("train", "validation", "test")


def splits_of(corpus: str) -> tuple[str, ...]:
    return ("train", "test") if corpus in CATEGORIES else SPLITS


def check_corpus(name: object) -> str:
    if not isinstance(name, str) or name not in CORPORA:
        raise UserError(f"Unknown corpus {name!r}: choose from {', '.join(CORPORA)}.")
    return name
