"""A notebook's parameters.

papermill hands `false` over as a string, and only warns about a name that it does not know. Without
these checks, a mistyped `-p profil smoke` would quietly give the default profile's results.
"""

import ast
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from rebart.corpora.names import check_corpus
from rebart.errors import UserError
from rebart.ordering.queries import Quality, checked_query
from rebart.readers.segmentation import Layout, Segmenter
from rebart.readers.user_files import UnitKind

INJECTED_CELL = "# Parameters\n"  # how papermill's cell begins


def _names(value: object) -> object:
    return re.findall(r"""[^\s,\[\]'"]+""", value) if isinstance(value, str) else value


def _separated(value: object) -> object:
    """Names and paths with commas between them. A path may hold spaces."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _folder(value: object) -> Path:
    """papermill turns a name such as 2021 into a number."""
    if isinstance(value, bool) or not isinstance(value, str | int | Path) or value == "":
        raise ValueError("it must be the path of a folder")
    folder = Path(str(value)).expanduser()
    if folder.is_file():
        raise ValueError("it is a file, and not a folder")
    return folder


def _path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


Integer = Annotated[int, Field(lt=10**9), BeforeValidator(str)]  # as a string, True is no integer
Folder = Annotated[Path, BeforeValidator(_folder)]
CorpusName = Annotated[str, AfterValidator(check_corpus)]
CorpusNames = Annotated[list[CorpusName], Field(min_length=1), BeforeValidator(_names)]


class Parameters(BaseModel):
    """The parameters of every notebook. The guide's page on notebooks explains them."""

    profile: Annotated[str, BeforeValidator(str)]
    corpora: CorpusNames | None
    seed: Annotated[Integer, Field(ge=0)]
    device: str
    data_dir: Folder | None
    results_dir: Folder | None
    run_missing: bool | None
    recipe: dict[str, Any] | None = None  # a notebook of a user's own need not have this one

    @property
    def poster_changes(self) -> dict[str, Any]:
        """The settings of the poster's models that replace the profile's."""
        return {}

    @classmethod
    def read(cls, namespace: Mapping[str, Any]) -> Self:
        """Check the parameters among a notebook's `globals()`."""
        _refuse_unknown_names(namespace.get("In", []), list(cls.model_fields))
        try:
            return cls.model_validate({k: namespace[k] for k in cls.model_fields if k in namespace})
        except ValidationError as error:
            first = error.errors()[0]
            name, cause = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
            raise UserError(
                f"Parameter {name} cannot be {namespace.get(name)!r}: {cause}."
            ) from None


class PosterParameters(Parameters):
    fragments: Annotated[Integer, Field(ge=2)] | None
    fragment_length: Annotated[Integer, Field(ge=1)] | None
    ngram_order: Annotated[Integer, Field(ge=1)] | None
    vectors: Annotated[str, Field(min_length=1), BeforeValidator(_path_as_text)] | None

    @property
    def poster_changes(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(Parameters.model_fields), exclude_none=True)


class CompareParameters(Parameters):
    systems: Annotated[list[str], Field(min_length=1), BeforeValidator(_separated)] | None
    out_dir: Folder | None


class TextParameters(Parameters):
    text: str | list[str] | None
    unit: UnitKind | None
    layout: Layout | None
    quality: Quality | None
    model: Folder | None

    def units(self) -> list[str] | None:
        """The sentences or paragraphs of `text`, if there is one."""
        units, segmenter = self.text, Segmenter(self.layout or "auto")
        if isinstance(units, str):
            cut = segmenter.paragraphs if self.unit == "paragraph" else segmenter.sentences
            units = [unit.text for unit in cut(units, "text")]
        return None if units is None else [*checked_query(units, "Parameter text")[0]]


def _refuse_unknown_names(executed_cells: list[str], known: list[str]) -> None:
    for cell in executed_cells:
        if not cell.startswith(INJECTED_CELL):
            continue
        for node in ast.walk(ast.parse(cell)):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                if node.id in known or node.id.startswith("PAPERMILL_"):
                    continue
                close = get_close_matches(node.id, known, n=1)
                remedy = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}."
                raise UserError(f"Unknown parameter {node.id!r}: {remedy}")
