"""One profile's folder of records: reading them with care, and writing them atomically."""

import gzip
import os
import shlex
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json

from rebart.errors import UserError, summarize
from rebart.experiments.profiles import Profile
from rebart.experiments.records import (
    ATTENTION_FILE,
    FORMAT_VERSION,
    AttentionMap,
    MixtureRecord,
    Prediction,
    Record,
    differences,
    predictions_file,
)
from rebart.experiments.runs import METHOD_VERSION, Run
from rebart.files import atomic_folder, current_folder, digest, write_atomically
from rebart.models.cards import WEIGHTS
from rebart.resources import RELEASED_MODEL, is_installed, project_root

Line = TypeVar("Line", bound=BaseModel)
_RECORD: TypeAdapter[Record] = TypeAdapter(Record)


class DamagedRecord(UserError):
    pass


@dataclass(frozen=True)
class Store:
    """`results_dir` defaults to a checkout's `results/`.

    An installed copy writes to `./results`, and falls back on the records that came in the wheel.
    """

    profile: Profile
    results_dir: Path | None = None

    @property
    def root(self) -> Path:
        return self.results_dir or (Path.cwd() if is_installed() else project_root()) / "results"

    @property
    def folder(self) -> Path:
        return self.root / self.profile.name

    @property
    def cache(self) -> Path:
        """Where weights, checkpoints and half-done evaluations are kept."""
        return Path(os.environ.get("REBART_CACHE") or self.root / ".cache") / self.profile.name

    def command(self, name: str) -> str:
        """The command that carries out a run into this store."""
        words = ["rebart", "run", name, "--profile", self.profile.source]
        return shlex.join([*words, "--results", str(self.root)] if self.results_dir else words)

    def locate(self, name: str) -> Path:
        own = current_folder(self.folder / name)
        shipped = project_root() / "results" / self.profile.name / name
        return shipped if not (self.results_dir or own.exists()) and shipped.exists() else own

    def read(self, name: str) -> Record | None:
        """The record of that name, if there is one. Its files' checksums are verified."""
        path = self.locate(name) / "record.json"
        if not path.parent.exists():
            return None
        try:
            content = path.read_bytes()
            _check_format(from_json(content), path)
            record = _RECORD.validate_json(content)
        except (OSError, ValueError) as error:
            raise self._damaged(name, path, summarize(error)) from None
        for file, checksum in record.checksums.items():
            path = self.locate(name) / file
            if not path.is_file() or digest(path.read_bytes()) != checksum:
                raise self._damaged(name, path, "missing, or not the file that the run wrote")
        return record

    def continuable(self, name: str) -> MixtureRecord | None:
        """The mixture of that name, if it was made by today's method and so can be built on."""
        record = self.read(name)
        if isinstance(record, MixtureRecord) and record.method == METHOD_VERSION:
            return record
        return None

    def matching(self, run: Run) -> Record | None:
        record = self.read(run.name)
        return record if record and not differences(record, run) else None

    def predictions(self, name: str, evaluation: str) -> list[Prediction]:
        return self.lines(name, predictions_file(evaluation), Prediction)

    def attention(self, name: str) -> AttentionMap:
        return self.lines(name, ATTENTION_FILE, AttentionMap)[0]

    def lines(self, name: str, file: str, kind: type[Line]) -> list[Line]:
        """A record's file of gzipped JSON lines."""
        path = self.locate(name) / file
        try:
            lines = gzip.decompress(path.read_bytes()).splitlines()
            return [kind.model_validate_json(line) for line in lines]
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise self._damaged(name, path, summarize(error)) from None

    def find_weights(self, name: str, checksum: str) -> Path | None:
        """The weights that a mixture's stage left: in the cache, or else the released ones."""
        names = dict.fromkeys([name, *self.profile.mixtures])  # a branch starts from another's
        cached = (path for each in names for path in (self.cache / each).rglob(WEIGHTS))
        for path in [*cached, RELEASED_MODEL / WEIGHTS]:
            if path.is_file() and digest(path.read_bytes()) == checksum:
                return path
        return None

    def weights(self, name: str, checksum: str) -> Path:
        if path := self.find_weights(name, checksum):
            return path
        raise UserError(
            f"The weights of {name} are no longer in {self.cache}: train them again with "
            f"`{self.command(name)} --redo`."
        )

    def files(self, record: Record) -> dict[str, bytes]:
        """The content of each file beside a stored record."""
        return {file: (self.locate(record.name) / file).read_bytes() for file in record.checksums}

    def refusal_to_replace(self, name: str, cause: str) -> UserError:
        return UserError(
            f"The record of {name} in {self.folder} {cause}. Replace it with "
            f"`{self.command(name)} --redo`, or give --results another folder."
        )

    def write(self, record: Record, files: dict[str, bytes]) -> None:
        """Call this under the run's lock. The old record stays until the new one is whole."""
        outdated: dict[str, str] = {}
        with suppress(DamagedRecord):
            outdated = earlier.checksums if (earlier := self.read(record.name)) else {}
        with atomic_folder(self.folder / record.name, outdated) as folder:
            for file, content in files.items():
                write_atomically(folder / file, content)
            write_atomically(folder / "record.json", _RECORD.dump_json(record, indent=1) + b"\n")

    def lock(self, name: str) -> BaseFileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / f".{name}.lock")

    def _damaged(self, name: str, path: Path, cause: str) -> DamagedRecord:
        return DamagedRecord(
            f"{path} is damaged ({cause}): restore it, or redo it with "
            f"`{self.command(name)} --redo`."
        )


def _check_format(content: object, path: Path) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise ValueError("no format version")
    if version > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, newer than this rebart's: upgrade rebart.")
