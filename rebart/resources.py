"""Where the notebooks, the book's sources, the committed records and the released model are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BUNDLE = _PACKAGE / "_bundle"
RELEASED_MODEL = _PACKAGE / "ordering" / "released"


def is_installed() -> bool:
    """Whether this is a wheel's copy, which is never written to, and not a checkout."""
    return _BUNDLE.is_dir()


def project_root() -> Path:
    """The folder that holds `notebooks/`, `book/` and `results/`."""
    return _BUNDLE if is_installed() else _PACKAGE.parent
