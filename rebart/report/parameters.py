"""Checking a notebook's parameters.

papermill hands `false` over as a string and only warns about a name that it does not know, so a
mistyped `-p profil smoke` would quietly give the default's results.
"""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from rebart.data.names import check_corpus
from rebart.errors import UserError

INJECTED_CELL = "# Parameters\n"  # how papermill's cell begins
LEAST = {"fragments": 2, "fragment_length": 1, "ngram_order": 1}
POSTER_PARAMETERS = (*LEAST, "vectors")
FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Parameters:
    profile: str
    corpora: tuple[str, ...] | None
    seed: int
    device: str
    data_dir: Path | None
    results_dir: Path | None
    run_missing: bool | None


def read_parameters(namespace: Mapping[str, Any], own: Sequence[str] = ()) -> Parameters:
    """The checked parameters among a notebook's `globals()`, which may have `own` ones too."""
    _refuse_unknown_names(namespace.get("In", []), own)
    return Parameters(
        profile=str(namespace["profile"]),
        corpora=_corpora(namespace["corpora"]),
        seed=_whole("seed", namespace["seed"], least=0),
        device=namespace["device"],
        data_dir=_folder("data_dir", namespace["data_dir"]),
        results_dir=_folder("results_dir", namespace["results_dir"]),
        run_missing=_flag("run_missing", namespace["run_missing"]),
    )


def read_poster_changes(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the poster's models that are not left to the profile."""
    given = {name: namespace[name] for name in POSTER_PARAMETERS if namespace[name] is not None}
    if "vectors" in given and not (given["vectors"] and isinstance(given["vectors"], str | Path)):
        raise _wrong("vectors", given["vectors"], "the path of a file")
    return {n: _whole(n, v, LEAST[n]) if n in LEAST else str(v) for n, v in given.items()}


def _refuse_unknown_names(executed_cells: list[str], own: Sequence[str]) -> None:
    known = [*(field.name for field in fields(Parameters)), *own]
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


def _corpora(value: object) -> tuple[str, ...] | None:
    if value is None:
        return None
    names = re.findall(r"""[^\s,\[\]'"]+""", value) if isinstance(value, str) else value
    if not (names and isinstance(names, list | tuple)):
        raise _wrong("corpora", value, "names such as rocstories,neurips")
    return tuple(dict.fromkeys(check_corpus(name) for name in names))


def _whole(name: str, value: object, least: int) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(value)) or int(str(value)) < least:
        raise _wrong(name, value, f"a whole number from {least} to 999999999")
    return int(str(value))


def _folder(name: str, value: object) -> Path | None:
    if value is None:
        return None
    if type(value) not in (str, int) and not isinstance(value, Path):
        raise _wrong(name, value, "the path of a folder")
    folder = Path(str(value)).expanduser()
    if value == "" or folder.is_file():
        raise _wrong(name, value, "the path of a folder")
    return folder


def _flag(name: str, value: object) -> bool | None:
    if value is not None and str(value).lower() not in FLAGS:
        raise _wrong(name, value, "true or false")
    return FLAGS.get(str(value).lower())


def _wrong(name: str, value: object, wanted: str) -> UserError:
    return UserError(f"Parameter {name} cannot be {value!r}: give {wanted}.")
