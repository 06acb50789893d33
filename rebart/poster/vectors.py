"""Word vectors in GloVe's text format: a word and its numbers a line, gzipped or not."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rebart.corpora.built_in import toy_words
from rebart.errors import UserError
from rebart.files import digest
from rebart.readers.streams import open_input, read_lines

TOY_DIMENSIONS = 32


@dataclass(frozen=True)
class Vectors:
    words: list[str]
    values: NDArray[np.float32]

    @property
    def fingerprint(self) -> str:
        return digest([self.words, digest(self.values.astype("<f4").tobytes())])


def load_vectors(path: Path) -> Vectors:
    """The first line sets the dimension. Of a word that comes twice, the first counts."""
    if not path.is_file():
        raise UserError(
            f"The word vectors are missing: there is no {path}. Run `rebart prepare glove`, "
            "or name another as `vectors`."
        )
    rows: dict[str, NDArray[np.float32]] = {}
    dimensions = 0
    with open_input(path) as source:
        for number, line in read_lines(source, "utf-8"):
            if line.strip():
                word, *fields = line.rstrip().split(" ")
                dimensions = dimensions or len(fields)
                rows.setdefault(word, _numbers(fields, dimensions, path, number))
    if not rows:
        raise UserError(f"{path} holds no vector: write a word and its numbers on each line.")
    return Vectors(list(rows), np.stack(list(rows.values())))


def toy_vectors() -> Vectors:
    words = sorted(set(toy_words().lower().replace(".", " ").split()))
    values = np.random.RandomState(0).randn(len(words), TOY_DIMENSIONS)
    return Vectors(words, values.astype(np.float32))


def _numbers(fields: list[str], dimensions: int, path: Path, line: int) -> NDArray[np.float32]:
    try:
        values = np.array(fields, dtype=np.float32)
        if 1 < len(values) == dimensions and np.isfinite(values).all():
            return values
    except ValueError:
        pass
    raise UserError(
        f"{path}, line {line} is no vector: each line needs a word and the same count of "
        "numbers, two or more, with single spaces between them."
    )
