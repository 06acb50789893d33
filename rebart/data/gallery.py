"""The gallery: model-written documents that the book may print, as it may no corpus's."""

import tomllib
from pathlib import Path

from rebart.data.documents import Document


def gallery_documents() -> list[Document]:
    """The documents of `gallery.toml`. Each one's id says what kind of text it is."""
    texts = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [Document(kind, tuple(sentences)) for kind, sentences in texts.items()]
