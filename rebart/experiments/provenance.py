"""Which code is running, and with which libraries."""

import platform
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version

import rebart
from rebart.experiments.records import Provenance
from rebart.resources import project_root

LIBRARIES = ("torch", "transformers", "peft", "datasets", "numpy")


def current_provenance(hardware: dict[str, str | int], *other_libraries: str) -> Provenance:
    versions = {"rebart": rebart.__version__, "python": platform.python_version()}
    return Provenance(
        commit=current_commit(),
        date=datetime.now(UTC).date().isoformat(),
        versions=versions
        | {library: version(library) for library in (*LIBRARIES, *other_libraries)},
        hardware=hardware,
    )


def current_commit() -> str | None:
    if not (project_root() / ".git").exists():
        return None
    try:
        edited = _git("status", "--porcelain", "--", "rebart")
        return _git("rev-parse", "HEAD") + ("-dirty" if edited else "")
    except (OSError, subprocess.CalledProcessError):
        return None


def _git(*arguments: str) -> str:
    command = ["git", "-C", str(project_root()), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
