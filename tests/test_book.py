import os
import re
import subprocess
import sys
import zipfile

import nbformat
import pytest

from rebart import UserError
from rebart.report import book, chapters
from rebart.resources import project_root

ROOT = project_root()


def shown_text(path):
    """A chapter's outputs, less the images, whose bytes depend on the fonts at hand."""
    outputs = [
        o for cell in nbformat.read(path, as_version=4).cells for o in cell.get("outputs", [])
    ]
    return [re.sub(r"data:image/png;base64,[^\"]+", "", repr(o.get("data", o))) for o in outputs]


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """The book, as a wheel that is unpacked far from the checkout builds it."""
    folder = tmp_path_factory.mktemp("elsewhere")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    site = folder / "site"
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(site)
    before = set(site.rglob("*"))
    options = {
        "cwd": folder,
        "env": os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"},
    }
    where = [sys.executable, "-c", "import rebart.resources as r; print(r.project_root())"]
    assert subprocess.check_output(where, text=True, **options).startswith(str(site))
    subprocess.run(
        [sys.executable, "-m", "rebart", "reproduce", "--out", "out"], check=True, **options
    )
    assert set(site.rglob("*")) == before
    return folder / "out" / "html"


@pytest.mark.parametrize("name", [path.name for path in chapters.notebooks()])
def test_a_wheel_reproduces_the_committed_chapters(from_wheel, name):
    fresh = from_wheel / "_sources" / "chapters" / name
    assert shown_text(fresh) == shown_text(ROOT / "book" / "chapters" / name), "run `make chapters`"


def test_no_page_holds_a_path_or_a_progress_bar(from_wheel):
    pages = [*from_wheel.rglob("*.html"), *from_wheel.rglob("*.ipynb")]
    assert from_wheel / "chapters" / "main_results.html" in pages
    for page in pages:
        text = page.read_text()
        assert not any(sign in text for sign in (str(from_wheel.parents[1]), f"{ROOT}/", "%|"))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_copy_installed_from_git_has_every_record_and_notebook(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", f"git+{ROOT.as_uri()}"], check=True)
    bundle = tmp_path / "site" / "rebart" / "_bundle"
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    runs = subprocess.check_output([tmp_path / "site" / "bin" / "rebart", "runs"], **options)
    states = dict(line.split()[:2] for line in runs.decode().splitlines()[1:])
    assert states == {path.name: "done" for path in (bundle / "results" / "cpu").iterdir()}
    assert (bundle / "notebooks" / "main_results.ipynb").is_file()
    assert (bundle / "book" / "references.bib").is_file()


def test_the_readme_repeats_the_books_scores():
    shown = "".join(shown_text(ROOT / "book" / "chapters" / "main_results.ipynb"))
    chapter = re.sub(r"</?small>", "", shown)
    scores = re.findall(r"[\d.]+ \[[\d.]+, [\d.]+\]", (ROOT / "README.md").read_text())
    assert scores
    assert [score for score in scores if score not in chapter] == []


def test_a_warning_fails_the_build(tmp_path):
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: index\n")
    (tmp_path / "index.md").write_text("# Title\n\n[A link](nowhere.md)\n")
    with pytest.raises(UserError, match="nowhere"):
        book.build_html(tmp_path)


def test_a_failing_notebook_names_its_cell_and_keeps_the_last_book(cli, tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "notebooks" / "method.ipynb", as_version=4)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("ratio = 1 / 0"))
    nbformat.write(notebook, tmp_path / "broken.ipynb")
    monkeypatch.setattr(chapters, "notebooks", lambda: [tmp_path / "broken.ipynb"])
    earlier = tmp_path / "html" / "_static" / "rebart.css"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("the last good book")
    done = cli("reproduce", "--out", tmp_path)
    assert done.status == 2
    assert "broken.ipynb failed in the cell that begins `ratio = 1 / 0`" in done.err
    assert earlier.read_text() == "the last good book"


def test_someone_elses_folder_is_not_replaced(refused, tmp_path):
    (tmp_path / "html").mkdir()
    (tmp_path / "html" / "thesis.html").touch()
    assert "another --out" in refused("reproduce", "--out", tmp_path)
    assert (tmp_path / "html" / "thesis.html").exists()
