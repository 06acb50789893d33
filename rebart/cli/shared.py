"""What several commands share: options, finding a corpus, and writing users' text."""

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rebart.corpora.data_folder import prepared_splits
from rebart.corpora.names import is_corpus_name
from rebart.errors import UserError
from rebart.progress import printable
from rebart.readers.archives import files_in
from rebart.readers.rows import Kind
from rebart.readers.segmentation import Layout
from rebart.readers.user_files import ReadOptions, UnitKind

ProfileOption = Annotated[str, Option(help="cpu, gpu, paper, smoke, or the path of a .toml file.")]
ResultsOption = Annotated[Path | None, Option(help="The folder of records.")]
DataOption = Annotated[Path | None, Option(help="The folder of corpora [env: REBART_DATA].")]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda, cuda:N, or mps (untried).")]
ModelOption = Annotated[Path | None, Option(help="A model's folder, in place of the released one.")]
OutOption = Annotated[Path, Option(help="A new folder for the model.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
FieldOption = Annotated[str | None, Option(help="The key that holds the prediction.")]
CountFromOption = Annotated[
    int | None, Option(min=0, max=1, help="The number of the input's first place. [default: 0]")
]
EncodingOption = Annotated[
    str | None, Option(help="The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.")
]
BatchTokensOption = Annotated[
    int | None, Option(min=1, help="Source tokens in one pass. It halves if memory runs out.")
]


def _read_options(
    unit: Annotated[UnitKind, Option(help="What is ordered.")] = "sentence",
    column: Annotated[str | None, Option(help="The column or key that holds the text.")] = None,
    input_format: Annotated[
        Kind, Option(help="The kind of file; auto goes by its name and content.")
    ] = "auto",
    layout: Annotated[
        Layout, Option(help="Whether text is a labelled list, a unit a line, or running prose.")
    ] = "auto",
    encoding: EncodingOption = None,
) -> ReadOptions:
    return ReadOptions(unit, column, input_format, layout, encoding)


def reads_documents(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `_read_options`, which it gets as one parameter, `reading`."""
    shared, own = (inspect.signature(each).parameters for each in (_read_options, command))

    @wraps(command)
    def wrapper(**values: Any) -> None:
        reading = _read_options(**{name: values.pop(name) for name in shared})
        command(**values, reading=reading)

    parameters = [each for each in (*own.values(), *shared.values()) if each.name != "reading"]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def names_a_corpus(source: str, data_dir: Path | None) -> bool:
    """A plain name is a corpus's, unless only a file has it. `./NAME` is always the file."""
    is_prepared = is_corpus_name(source) and prepared_splits(source, data_dir)
    return bool(is_prepared) or (is_corpus_name(source) and not Path(source).exists())


def write_line(text: str) -> None:
    """In UTF-8, as the terminal's encoding may lack the user's characters."""
    if sys.stdout.isatty():  # a file or a pipe gets the text as it is
        text = "\n".join(map(printable, text.split("\n")))
    sys.stdout.buffer.write(f"{text}\n".encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def refuse_to_overwrite(path: Path) -> None:
    with suppress(OSError):  # standard output need not be a file
        target = os.fstat(sys.stdout.fileno())
        for file in files_in(path):
            if file.is_file() and file.stat().st_size and os.path.samestat(target, file.stat()):
                raise UserError(f"{file} is both the input and the output: write to another file.")
