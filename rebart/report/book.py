"""Executing the notebooks, and building the book from them.

A *chapter* is a notebook as papermill executed it, without timestamps, paths or progress bars. The
book is built in a scratch folder, so that a failure leaves the last good one in place.
"""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
import papermill
from traitlets.config import Config

from rebart.errors import UserError
from rebart.experiments.execution import require
from rebart.experiments.plan import plan
from rebart.experiments.profiles import Profile, load_profile
from rebart.experiments.store import Store
from rebart.files import atomic_folder, digest, exclusive
from rebart.progress import say
from rebart.report.contents import chapter_notebooks, write_sources
from rebart.report.shown_runs import shown_runs
from rebart.resources import is_installed, project_root
from rebart.runtime.options import RunOptions

MANIFEST = ".rebart-files"  # what a build wrote, and the next may delete
JUPYTER_BOOK = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
MOST_KERNELS = 4
# A socket's path has room for about 100 bytes, which $TMPDIR alone may take up.
SOCKETS_FOLDER = "/tmp" if os.name == "posix" else None


def reproduce_book(store: Store, options: RunOptions, out: Path, run_missing: bool | None) -> Path:
    """Execute the notebooks and build `out/html`. Returns its first page."""
    html = out / "html"
    if html.exists() and any(html.iterdir()) and not (html / "_static" / "rebart.css").exists():
        raise UserError(
            f"{html} is not a book of ours, and could be overwritten: choose another --out."
        )
    # Done here and not in the notebooks, so that the progress bars reach the terminal.
    for run, its_store in shown_runs(store, run_missing=run_missing).values():
        require(run, its_store, options, run_missing)
    with exclusive(html), tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "book"
        write_sources(store.profile, source)
        write_chapters(source / "chapters", store, options)
        say("Building the book")
        publish(build_html(source), html)
    return html / "index.html"


def publish(built: Path, html: Path) -> None:
    """Put a build in the place of the last one. Other files there, such as `CNAME`, stay."""
    manifest = html / MANIFEST
    with atomic_folder(html, manifest.read_text().splitlines() if manifest.exists() else ()) as new:
        shutil.copytree(built, new, dirs_exist_ok=True)
        files = sorted(path.relative_to(new) for path in new.rglob("*") if path.is_file())
        (new / MANIFEST).write_text("".join(f"{file.as_posix()}\n" for file in files))


def build_html(source: Path) -> Path:
    """Run Jupyter Book, with warnings as errors."""
    command = [*JUPYTER_BOOK, "build", str(source), "--warningiserror", "--nitpick", "--keep-going"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        log = re.sub(r"\x1b\[[\d;]*m", "", done.stderr).replace(str(source), "book")
        faults = re.findall(r"^.*(?:WARNING|ERROR).*$", log, re.MULTILINE) or log.splitlines()[-9:]
        raise UserError(f"The book did not build; mend its sources: {' '.join(faults)}")
    return source / "_build" / "html"


def stamp(notebook: Path, store: Store) -> str:
    """A hash of a notebook, the profile's runs, and their records, predictions included."""
    cells = [(c.cell_type, c.source, c.metadata.get("tags")) for c in _read(notebook).cells]
    stores = (store, Store(load_profile("gpu")))  # whose runs stand beside the profile's
    records = [each.read(run.name) for each in stores for run in plan(each.profile)]
    return digest(
        [cells, [r and r.model_dump(mode="json", exclude_defaults=True) for r in records]]
    )


def write_chapters(folder: Path, store: Store, options: RunOptions) -> None:
    """Execute the profile's chapters into `folder`. The records must be there."""
    parameters = {
        "profile": store.profile.source,
        "device": options.device,
        "data_dir": options.data_dir and str(options.data_dir.absolute()),
        "results_dir": store.results_dir and str(store.results_dir.absolute()),
        "run_missing": False,
    }
    folder.mkdir(parents=True, exist_ok=True)

    def write(notebook: Path) -> None:
        say(f"Executing {notebook.name}")
        chapter = _execute(notebook, parameters)
        chapter.cells = [cell for cell in chapter.cells if not _is_injected(cell)]
        for cell in chapter.cells:
            _tidy(cell, store.profile)
        chapter.metadata = _read(notebook).metadata | {"rebart_stamp": stamp(notebook, store)}
        nbformat.write(chapter, folder / notebook.name)

    with ThreadPoolExecutor(min(MOST_KERNELS, os.cpu_count() or 1)) as kernels:
        list(kernels.map(write, chapter_notebooks(store.profile)))  # a failure cancels the rest


def refresh_chapters() -> None:
    if is_installed():
        raise UserError("Only a checkout has chapters to refresh: use `rebart reproduce`.")
    chapters = project_root() / "book" / "chapters"
    with atomic_folder(chapters, [path.name for path in chapters.glob("*.ipynb")]) as folder:
        write_chapters(folder, Store(load_profile("cpu")), RunOptions())
        [image, *_] = re.findall(
            r"png;base64,([^\\]+)", (folder / "overview.ipynb").read_text("utf-8")
        )
        (folder / "scores.png").write_bytes(b64decode(image))  # for the README


def _execute(notebook: Path, parameters: dict[str, Any]) -> Any:
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        with tempfile.TemporaryDirectory(dir=SOCKETS_FOLDER) as sockets:
            # Over TCP, which is all that Windows has, the kernel warns that it is not encrypted.
            local = {"transport": "ipc", "ip": f"{sockets}/kernel"} if SOCKETS_FOLDER else {}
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


def _is_injected(cell: Any) -> bool:
    """papermill's cell of parameters. Left in, it would overrule those of the next execution."""
    return "injected-parameters" in cell.metadata.get("tags", [])


def _tidy(cell: Any, profile: Profile) -> None:
    tags = cell.metadata.get("tags", [])
    if "parameters" in tags:  # a downloaded chapter shows the same results unless it is told not to
        default = json.dumps(Path(profile.source).name, ensure_ascii=False)
        cell.source = cell.source.replace('profile = "cpu"', f"profile = {default}")
    if cell.cell_type == "markdown" and not profile.is_replication:  # its book lacks those pages
        cell.source = re.sub(r"\[([^\]]+)\]\((?!http)[^)]+\)", r"\1", cell.source)
    cell.metadata = {"tags": tags} if tags else {}
    if cell.cell_type == "code":
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]


def _read(path: Path) -> Any:
    return nbformat.read(path, as_version=4)
