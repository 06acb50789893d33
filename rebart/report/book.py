"""Building the book in a scratch folder, so that a failure leaves the last good one in place."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rebart.errors import UserError
from rebart.experiments.execution import Machine, require
from rebart.experiments.plan import plan
from rebart.experiments.store import Store
from rebart.files import atomic_folder, exclusive
from rebart.progress import say
from rebart.report.chapters import write_chapters
from rebart.resources import project_root

SETTINGS = ("_config.yml", "_toc.yml")
MANIFEST = ".rebart-files"  # what a build wrote, and the next may delete
JUPYTER_BOOK = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]


def reproduce_book(store: Store, machine: Machine, out: Path, run_missing: bool | None) -> Path:
    """Execute the notebooks and build `out/html`. Returns its first page."""
    html = out / "html"
    if html.exists() and any(html.iterdir()) and not (html / "_static" / "rebart.css").exists():
        raise UserError(
            f"{html} is not a book of ours, and could be overwritten: choose another --out."
        )
    # Done here and not in the notebooks, so that the progress bars reach the terminal.
    for run in plan(store.profile):
        require(run, store, machine, run_missing)
    with exclusive(html), tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "book"
        _copy_sources(source)
        write_chapters(source / "chapters", store, machine)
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


def _copy_sources(target: Path) -> None:
    generated = shutil.ignore_patterns("_build", "chapters", *SETTINGS)
    shutil.copytree(
        project_root() / "book", target, ignore=generated, copy_function=shutil.copyfile
    )
    for name in SETTINGS:
        shutil.copyfile(project_root() / name, target / name)
