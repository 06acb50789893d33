"""A chapter is a notebook as papermill executed it, without timestamps, paths or progress bars."""

import json
import logging
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
import papermill
from traitlets.config import Config

from rebart.errors import UserError
from rebart.experiments.execution import Machine
from rebart.experiments.plan import plan
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store
from rebart.files import atomic_folder, digest
from rebart.progress import say
from rebart.resources import is_installed, project_root

MOST_KERNELS = 4


def notebooks() -> list[Path]:
    return sorted((project_root() / "notebooks").glob("*.ipynb"))


def stamp(notebook: Path, store: Store) -> str:
    """A hash of a notebook, the profile's runs, and their records, predictions included."""
    cells = [(c.cell_type, c.source, c.metadata.get("tags")) for c in _read(notebook).cells]
    records = [store.matching(run) for run in plan(store.profile)]
    return digest(
        [cells, [r and r.model_dump(mode="json", exclude_defaults=True) for r in records]]
    )


def write_chapters(folder: Path, store: Store, machine: Machine) -> None:
    """Execute every notebook into `folder`. The records must be there."""
    parameters = {
        "profile": store.profile.source,
        "device": machine.device,
        "data_dir": machine.data_dir and str(machine.data_dir.absolute()),
        "results_dir": store.results_dir and str(store.results_dir.absolute()),
        "run_missing": False,
    }
    folder.mkdir(parents=True, exist_ok=True)

    def write(notebook: Path) -> None:
        say(f"Executing {notebook.name}")
        chapter = _execute(notebook, parameters)
        for cell in chapter.cells:
            _tidy(cell, store.profile.name)
        chapter.metadata = _read(notebook).metadata | {"rebart_stamp": stamp(notebook, store)}
        nbformat.write(chapter, folder / notebook.name)

    with ThreadPoolExecutor(min(MOST_KERNELS, os.cpu_count() or 1)) as kernels:
        list(kernels.map(write, notebooks()))  # at a failure, those not yet begun are cancelled


def refresh_chapters() -> None:
    if is_installed():
        raise UserError("Only a checkout has chapters to refresh: use `rebart reproduce`.")
    with atomic_folder(project_root() / "book" / "chapters") as folder:
        write_chapters(folder, Store(load_profile("cpu")), Machine())


def _execute(notebook: Path, parameters: dict[str, Any]) -> Any:
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        with tempfile.TemporaryDirectory() as sockets:
            # Over TCP, which is all that Windows has, the kernel warns that it is not encrypted.
            local = {"transport": "ipc", "ip": f"{sockets}/kernel"} if os.name == "posix" else {}
            config = Config({"KernelManager": local})
            # A kernel is interrupted as it is shut down, and may log that as an error.
            quiet = ["--IPKernelApp.log_level=CRITICAL"]
            return papermill.execute_notebook(
                notebook, None, parameters, progress_bar=False, config=config, extra_arguments=quiet
            )
    except papermill.PapermillExecutionError as error:
        if error.ename in ("UserError", "DamagedRecord"):
            raise UserError(error.evalue) from None
        cell = error.source.strip().splitlines()[0]
        raise UserError(
            f"{notebook} failed in the cell that begins `{cell}` ({error.ename}: {error.evalue}): "
            "run it with papermill to see the traceback."
        ) from None


def _tidy(cell: Any, profile: str) -> None:
    tags = cell.metadata.get("tags")
    if tags == ["injected-parameters"]:
        cell.id, cell.source = "injected-parameters", f"profile = {json.dumps(profile)}"
        tags = ["remove-cell"]
    cell.metadata = {"tags": tags} if tags else {}
    if cell.cell_type == "code":
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]


def _read(path: Path) -> Any:
    return nbformat.read(path, as_version=4)
