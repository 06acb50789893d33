"""What an executed notebook shows."""

import re

import nbformat

from rebart.resources import project_root

COMMITTED = project_root() / "book" / "chapters"


def shown_text(path):
    """A chapter's outputs, less the images and a live training, which depend on the machine."""
    cells = nbformat.read(path, as_version=4).cells
    steady = (cell for cell in cells if "varies" not in cell.metadata.get("tags", []))
    outputs = [output for cell in steady for output in cell.get("outputs", [])]
    return [
        re.sub(r"data:(image/png|application/pdf);base64,[^\"]+", "", repr(o.get("data", o)))
        for o in outputs
    ]
