import os
import re
import subprocess
import sys
import tempfile
from itertools import product

import nbformat
import pytest
from bs4 import BeautifulSoup
from chapters import COMMITTED, pages_with_a_path_or_a_progress_bar, shown_text
from helpers import QUICK_PROFILE
from markdown_it import MarkdownIt

import rebart
from rebart import UserError
from rebart.experiments.profiles import load_profile
from rebart.ordering.folders import WEIGHTS, read_card
from rebart.report import book
from rebart.report.book import publish
from rebart.report.contents import chapter_notebooks, write_sources
from rebart.report.markup import caption_html, code_span
from rebart.report.tables import NOT_RUN, NOTHING_RUN
from rebart.resources import RELEASED_MODEL, project_root

ROOT = project_root()
COMMAND = "site/bin/rebart"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """A folder far from the checkout, with a built wheel installed in its `site`."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    return install(next(folder.glob("*.whl")), folder)


def install(source, folder):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", source], check=True)
    where = [sys.executable, "-c", "import rebart.resources as r; print(r.project_root())"]
    assert run_in(folder, *where).startswith(str(folder / "site"))
    return folder


def run_in(folder, *command, given=None):
    only_there = {"PYTHONPATH": str(folder / "site"), "PYTHONDONTWRITEBYTECODE": "1"}
    options = {"cwd": folder, "env": os.environ | only_there, "text": True}
    return subprocess.check_output(command, input=given, **options)


def test_a_wheel_carries_out_every_kind_of_run_and_fills_every_table(wheel):
    before = set((wheel / "site").rglob("*"))
    run_in(wheel, COMMAND, "reproduce", "--profile", "smoke", "--out", "out")
    assert set((wheel / "site").rglob("*")) == before
    for notebook in chapter_notebooks(load_profile("smoke")):
        page = (wheel / "out" / "html" / "chapters" / f"{notebook.stem}.html").read_text()
        assert "mean nothing" in page
        faults = (f"<td>{NOT_RUN}</td>", NOTHING_RUN, "<td>not tested</td>")
        assert [fault for fault in faults if fault in page] == []
    assert pages_with_a_path_or_a_progress_bar(wheel / "out" / "html", wheel) == []


def test_a_wheel_computes_a_chapter_from_the_records_that_it_carries(wheel):
    notebook = "site/rebart/_bundle/notebooks/main_results.ipynb"
    before = set((wheel / "site").rglob("*"))
    run_in(wheel, sys.executable, "-m", "papermill", notebook, "out.ipynb")
    assert set((wheel / "site").rglob("*")) == before
    assert shown_text(wheel / "out.ipynb") == shown_text(COMMITTED / "main_results.ipynb")


@pytest.mark.skipif("REBART_SHARED" not in os.environ, reason="downloads BART-large")
def test_a_wheel_orders_a_story_with_the_released_model(wheel):
    story = [
        "Ines bought a packet of tomato seeds in March.",
        "She planted them in pots on her balcony.",
        "By July the plants were heavy with fruit.",
        "She picked it all, and made soup for her neighbours.",
    ]
    shuffled = " ".join(story[place] for place in (2, 0, 3, 1))
    assert run_in(wheel, COMMAND, "order", "-", given=shuffled).splitlines() == story


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_copy_installed_from_git_has_every_record_and_notebook_and_the_model(tmp_path):
    package = install(f"git+{ROOT.as_uri()}", tmp_path) / "site" / "rebart"
    bundle = package / "_bundle"
    states = dict(line.split()[:2] for line in run_in(tmp_path, COMMAND, "runs").splitlines()[1:])
    done = {name for name, state in states.items() if state == "done"}
    assert done == {path.name for path in (bundle / "results" / "cpu").iterdir()}
    assert states.keys() - done == set(load_profile("cpu").optional)
    assert (bundle / "notebooks" / "main_results.ipynb").is_file()
    assert (bundle / "book" / "references.bib").is_file()
    assert read_card(package / "ordering" / "released").calibrations


def test_the_released_model_is_its_records_export(cli, tmp_path):
    assert cli("export", "released", "--out", tmp_path).status == 0
    fresh, shipped = read_card(tmp_path), read_card(RELEASED_MODEL)
    assert (tmp_path / WEIGHTS).read_bytes() == (RELEASED_MODEL / WEIGHTS).read_bytes()
    assert (RELEASED_MODEL / WEIGHTS).stat().st_size <= 30_000_000
    assert shipped.recipe == fresh.recipe
    for quality, units in product(("fast", "best"), (2, 20)):
        expected = fresh.calibrations[quality](0.7, units)
        assert shipped.calibrations[quality](0.7, units) == pytest.approx(expected, abs=1e-3)


def test_the_readme_repeats_the_books_scores():
    paths = (COMMITTED / f"{name}.ipynb" for name in ("main_results", "beyond"))
    shown = re.sub(r"</?small>", "", "".join(text for path in paths for text in shown_text(path)))
    scores = re.findall(r"[\d.]+ \[[\d.]+, [\d.]+\]", (ROOT / "README.md").read_text())
    assert scores
    assert [score for score in scores if score not in shown] == []


def test_the_readme_opens_with_the_first_pages_answer():
    cells = nbformat.read(COMMITTED / "overview.ipynb", as_version=4).cells
    answer = next(o.data["text/markdown"] for cell in cells for o in cell.get("outputs", []))
    assert answer.replace("** ", "**\n") in (ROOT / "README.md").read_text()


def test_the_repositorys_address_comes_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.delenv("REBART_REPOSITORY", raising=False)
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://example.invalid")
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    write_sources(load_profile("cpu"), tmp_path / "book")
    (tmp_path / "book" / "_toc.yml").write_text("format: jb-book\nroot: references\n")
    page = (book.build_html(tmp_path / "book") / "references.html").read_text()
    assert "https://example.invalid/owner/name/blob/main/book/references.md" in page
    assert f"rebart {rebart.__version__}" in page
    for name in ("cite.md", "guide/installing.md"):
        assert "https://example.invalid/owner/name" in (tmp_path / "book" / name).read_text()


def test_a_book_builds_under_a_long_tmpdir_and_any_profiles_name(cli, tmp_path, monkeypatch):
    scratch, name = tmp_path / ("long" * 30), "<img src=x> & 'Co'"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    profile = tmp_path / f"{name}.toml"
    profile.write_text(QUICK_PROFILE.replace("rocstories", "mine"))
    notebook = nbformat.read(ROOT / "notebooks" / "systems.ipynb", as_version=4)
    notebook.cells[2:] = [nbformat.v4.new_code_cell("6 * 7000")]
    nbformat.write(notebook, tmp_path / "first.ipynb")

    def write_one_page(profile, source):
        write_sources(profile, source)
        (source / "_toc.yml").write_text("format: jb-book\nroot: chapters/first\n")

    monkeypatch.setattr(book, "write_sources", write_one_page)
    monkeypatch.setattr(book, "chapter_notebooks", lambda _: [tmp_path / "first.ipynb"])
    monkeypatch.setattr(book, "plan", lambda _: [])
    done = cli("reproduce", "--profile", profile, "--results", tmp_path, "--out", tmp_path)
    assert done.status == 0, done.err
    page = BeautifulSoup((tmp_path / "html/chapters/first.html").read_text(), "html.parser")
    assert "42000" in page.text
    assert page.select_one(".logo__title").text == f"rebart: {name}"
    assert page.title.text.endswith(f"rebart: {name}")
    assert not page.find("img", src="x")


@pytest.mark.parametrize("text", ["facebook/bart-base", "`<b>", "a``*b*` [c](d)"])
def test_a_code_span_keeps_a_string_as_text(text):
    page = BeautifulSoup(MarkdownIt().render(f"{code_span(text)} and `more`"), "html.parser")
    assert [code.text for code in page("code")] == [text, "more"]


def test_a_caption_links_to_no_other_site():
    caption = caption_html("[One](page.html#top), [two](//example.invalid/page).")
    assert caption == '<a href="page.html#top">One</a>, [two](//example.invalid/page).'


def test_a_warning_fails_the_build(tmp_path):
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: index\n")
    (tmp_path / "index.md").write_text("# Title\n\n[A link](nowhere.md)\n")
    with pytest.raises(UserError, match="nowhere"):
        book.build_html(tmp_path)


def test_a_failing_notebook_names_its_cell_and_keeps_the_last_book(cli, tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "notebooks" / "method.ipynb", as_version=4)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("ratio = 1 / 0"))
    nbformat.write(notebook, tmp_path / "broken.ipynb")
    monkeypatch.setattr(book, "chapter_notebooks", lambda _: [tmp_path / "broken.ipynb"])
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


def test_a_new_build_removes_its_own_old_pages_and_nothing_else(tmp_path):
    def build(page):
        (tmp_path / page).mkdir()
        (tmp_path / page / f"{page}.html").write_text(page)
        publish(tmp_path / page, html)

    html = tmp_path / "html"
    build("old")
    (html / ".git" / "refs").mkdir(parents=True)
    (html / "CNAME").write_text("Mine.")
    build("new")
    assert [path.name for path in html.glob("*.html")] == ["new.html"]
    assert (html / "CNAME").read_text() == "Mine."
    assert (html / ".git" / "refs").is_dir()
