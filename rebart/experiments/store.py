"""Reading and writing records and cached work, and checking whether a record completes a run."""

import gzip
import os
import re
import shlex
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from rebart.corpora.names import CORPORA
from rebart.errors import UserError, summarize
from rebart.experiments.profiles import Profile, load_profile
from rebart.experiments.records import (
    FORMAT_VERSION,
    AnyRecord,
    Files,
    Prediction,
    Record,
    StageReport,
    TrainingRecord,
    TrainingReport,
    predictions_file,
)
from rebart.experiments.runs import METHOD_VERSION, Evaluation, Run, Stage, Training
from rebart.files import atomic_folder, current_folder, digest, file_digest, write_atomically
from rebart.ordering.folders import WEIGHTS
from rebart.resources import RELEASED_MODEL, is_installed, project_root

Line = TypeVar("Line", bound=BaseModel)
T = TypeVar("T")
REPORT = "training.json"  # beside each file of weights
# Where a run works until it has a record. So it never takes a finished run's weights or predictions
# for its own, and under `--redo` the old record keeps its weights until it is replaced.
UNRECORDED = "redo"
STAGE_FOLDER = re.compile(r"[0-9a-f]{16}")
_RECORD: TypeAdapter[Record] = TypeAdapter(AnyRecord)


class DamagedRecord(UserError):
    pass


@dataclass(frozen=True)
class Remaining:
    """The differences between a requested run and its stored record."""

    conflicts: list[str]  # what only `--redo` can change, since it replaces recorded work
    missing: list[str]  # what can be added to the record
    stages: tuple[Stage, ...] = ()
    evaluations: tuple[Evaluation, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.conflicts or self.missing)

    @property
    def is_only_extra(self) -> bool:
        """Whether the record serves the book: all that it may lack is tests on extra splits."""
        extra = sum(evaluation.is_extra for evaluation in self.evaluations)
        return not self.conflicts and len(self.missing) == extra


def remaining(run: Run, record: Record | None) -> Remaining:
    """What is left to do of `run`. The runner, the time estimate and the book all ask this."""
    wanted = run.parts | {"method": METHOD_VERSION}
    done = record.run.parts | {"method": record.method} if record else {}
    missing = [name for name in wanted if name not in done]
    conflicts = list(differences(done, wanted, getattr(record, "backbone_revision", None)))
    if not isinstance(run, Training):
        return Remaining(conflicts, missing)
    trained = len(record.stages) if isinstance(record, TrainingRecord) else 0
    evaluations = tuple(e for e in run.evaluations if f"evaluation {e.name}" in missing)
    conflicts += [f"evaluation {e.name}" for e in evaluations if e.midway and e.stage <= trained]
    conflicts += [f"stage {index + 1}" for index in range(len(run.stages), trained)]
    return Remaining(conflicts, missing, run.stages[trained:], evaluations)


def differences(
    done: dict[str, Any], wanted: dict[str, Any], revision: str | None, owner: str = ""
) -> Iterator[str]:
    """The settings that differ. A backbone may since have been pinned to the `revision` used."""
    for name, new in wanted.items():
        old = done.get(name, new)
        if is_dataclass(new):
            yield from differences(vars(old), vars(new), revision, owner or f" in {name}")
        elif old != new and (name, old, new) != ("revision", None, revision):
            yield f"{name}{owner} ({old!r}, and now {new!r})"


@dataclass(frozen=True)
class Store:
    """A profile's records, in `results_dir`, which defaults to a checkout's `results/`.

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
        words += [f"--recipe={key}={value}" for key, value in self.profile.changes.items()]
        return shlex.join([*words, "--results", str(self.root)] if self.results_dir else words)

    def locate(self, name: str) -> Path:
        """A record's folder: this profile's, or else that of the profile that it extends."""
        shipped, own, base = project_root() / "results", self.profile.name, self.profile.extends
        folders = [self.root / own] if self.results_dir else [self.root / own, shipped / own]
        folders += [self.root / base, shipped / base] if base else []
        places = [current_folder(folder / name) for folder in folders]
        return next((place for place in places if place.exists()), places[0])

    def read(self, name: str) -> Record | None:
        """The record of that name, if there is one. Its files' checksums are verified."""
        path = self.locate(name) / "record.json"
        if not path.parent.exists():
            return None
        try:
            record = _RECORD.validate_json(to_json(_upgraded(from_json(path.read_bytes()), path)))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._damaged(name, path, summarize(error)) from None
        for file, checksum in record.checksums.items():
            path = self.locate(name) / file
            if not path.is_file() or digest(path.read_bytes()) != checksum:
                raise self._damaged(name, path, "missing, or not the file that the run wrote")
        return record

    def matching(self, run: Run) -> Record | None:
        """The record of `run`, if it is complete and has the same settings."""
        record = self.read(run.name)
        return record if remaining(run, record).is_empty else None

    def predictions(self, name: str, evaluation: str) -> list[Prediction]:
        return self.lines(name, predictions_file(evaluation), Prediction)

    def lines(self, name: str, file: str, kind: type[Line]) -> list[Line]:
        """A record's file of gzipped JSON lines."""
        path = self.locate(name) / file
        try:
            lines = gzip.decompress(path.read_bytes()).splitlines()
            return [kind.model_validate_json(line) for line in lines]
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise self._damaged(name, path, summarize(error)) from None

    def find_weights(self, name: str, stage: StageReport) -> Path | None:
        """The weights that a stage of the run `name` left: in the cache, or the released ones."""
        names = dict.fromkeys([name, *self.profile.mixtures])  # a branch starts from another's
        cached = (path for each in names for path in (self.cache / each).rglob(WEIGHTS))
        for path in [*cached, RELEASED_MODEL / WEIGHTS]:
            if stage.weights:
                matches = path.is_file() and file_digest(path).startswith(stage.weights)
            else:
                matches = read_cached(path.with_name(REPORT), TrainingReport) == stage.training
            if matches:
                return path
        return None

    def weights(self, name: str, stage: StageReport) -> Path:
        if path := self.find_weights(name, stage):
            return path
        raise UserError(
            f"The weights of {name} are no longer in {self.cache}: train them again with "
            f"`{self.command(name)} --redo`."
        )

    def files(self, record: Record) -> Files:
        """The content of each file beside a stored record."""
        return {file: (self.locate(record.name) / file).read_bytes() for file in record.checksums}

    def refusal_to_replace(self, name: str, cause: str, *options: str) -> UserError:
        command = " ".join([self.command(name), *options, "--redo"])
        return UserError(
            f"The record of {name} in {self.folder} {cause}. Replace it with "
            f"`{command}`, or give --results another folder."
        )

    def write(self, record: Record, files: Files) -> None:
        """Call this under the run's lock. The old record stays until the new one is whole."""
        outdated: dict[str, str] = {}
        with suppress(DamagedRecord):
            outdated = earlier.checksums if (earlier := self.read(record.name)) else {}
        with atomic_folder(self.folder / record.name, outdated) as folder:
            for file, packed in files.items():
                write_atomically(folder / file, packed)
            content = record.model_dump_json(indent=1, by_alias=True)
            write_atomically(folder / "record.json", content.encode() + b"\n")

    def lock(self, name: str) -> BaseFileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / f".{name}.lock")

    def _damaged(self, name: str, path: Path, cause: str) -> DamagedRecord:
        return DamagedRecord(
            f"{path} is damaged ({cause}): restore it, or redo it with "
            f"`{self.command(name)} --redo`."
        )


def read_cached(path: Path, kind: type[T]) -> T | None:
    """The value in a JSON file. A damaged file counts as missing, so its work is done again."""
    try:
        return TypeAdapter(kind).validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def settle_cache(folder: Path, is_new: bool, replaces: bool) -> None:
    """Tidy a run's cache once its record is written: keep its weights, and drop its predictions."""
    for old in folder.glob("*"):
        if replaces and STAGE_FOLDER.fullmatch(old.name):
            shutil.rmtree(old)
    if is_new and (folder / UNRECORDED).exists():
        for new in list((folder / UNRECORDED).iterdir()):
            shutil.rmtree(folder / new.name, ignore_errors=True)
            new.rename(folder / new.name)
        (folder / UNRECORDED).rmdir()
    shutil.rmtree(folder / "predictions", ignore_errors=True)


def _upgraded(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """A record.json in today's format. Format 1 had two kinds of record for a training."""
    if (version := stored["format"]) > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, newer than this rebart's: upgrade rebart.")
    if stored["kind"] == "fine-tuning":
        training, settings = stored.pop("training"), {"recipe": stored.pop("recipe")}
        stages = [{"settings": settings, "training": training, "weights": None}]
        fingerprints = {stored["corpus"]: {"train": training["fingerprint"]}}
        for report in stored["evaluations"].values():
            corpus, split = report["settings"]["corpus"], report["settings"]["split"]
            fingerprints.setdefault(corpus, {})[split] = report["fingerprint"]
        stored |= {"kind": "training", "stages": stages, "fingerprints": fingerprints}
    elif stored["kind"] == "mixture":
        stored |= {"kind": "training", "evaluations": stored.pop("exams")}
        for stage in stored["stages"]:
            stage["settings"]["saved_in"] = "bfloat16"
    return stored | {"format": FORMAT_VERSION}


@cache
def books_fingerprints(corpus: str) -> dict[tuple[str, str], str]:
    """The fingerprints of the copy of a corpus that is behind the committed records."""
    name = f"census-{corpus}" if corpus in CORPORA else f"poster-{corpus}"
    with suppress(DamagedRecord):
        if record := Store(load_profile("cpu")).read(name):
            return record.split_fingerprints
    return {}
