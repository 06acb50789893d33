"""The paper's seven corpora: our name for each, and the paper's."""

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
SPLITS = ("train", "validation", "test")


def check_corpus(name: object) -> str:
    if not isinstance(name, str) or name not in CORPORA:
        raise UserError(f"Unknown corpus {name!r}: choose from {', '.join(CORPORA)}.")
    return name
