"""What an executed notebook shows."""

import re

import nbformat

from rebart.resources import project_root

COMMITTED = project_root() / "book" / "chapters"
HTML = project_root() / "_build" / "cpu" / "html"  # what `make book` built


def shown_text(path):
    """A chapter's outputs, less the images and a live training, which depend on the machine."""
    cells = nbformat.read(path, as_version=4).cells
    steady = (cell for cell in cells if "varies" not in cell.metadata.get("tags", []))
    outputs = [output for cell in steady for output in cell.get("outputs", [])]
    return [
        re.sub(r"data:(image/png|application/pdf);base64,[^\"]+", "", repr(o.get("data", o)))
        for o in outputs
    ]


def pages_with_a_path_or_a_progress_bar(html, *folders):
    """The pages and notebooks of a built book that name the checkout or one of `folders`."""
    pages = [*html.rglob("*.html"), *html.rglob("*.ipynb")]
    assert html / "chapters" / "main_results.html" in pages
    signs = (*map(str, folders), f"{project_root()}/", "%|")
    texts = {page: page.read_text() for page in pages}
    return [page.name for page, text in texts.items() if any(sign in text for sign in signs)]
