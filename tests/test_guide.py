"""The guide's examples, a page at a time in a new folder, with tiny models for the real ones."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import NEURIPS, QUICK_PROFILE, new_model

from rebart import ordering
from rebart.commands import train
from rebart.data.toy import toy_split
from rebart.experiments import profiles, store
from rebart.models.cards import WEIGHTS, Card, write_card
from rebart.models.checkpoints import save_weights
from rebart.models.settings import Recipe
from rebart.report import book
from rebart.resources import project_root

ROOT = project_root()
GUIDE = ROOT / "book" / "guide"
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
IN_A_SHELL = ("own_system", "own_corpus")  # test_walkthroughs runs these as they stand
PAGES = [
    p
    for p in sorted(GUIDE.glob("*.md"))
    if BLOCK.search(p.read_text()) and p.stem not in IN_A_SHELL
]
NEEDS_THE_NETWORK = ("pip install",)


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    folder, recipe = tmp_path_factory.mktemp("released"), Recipe(backbone="tiny-bart", lora_rank=2)
    save_weights(folder / WEIGHTS, new_model(recipe))
    write_card(folder, Card(recipe=recipe))
    return folder


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, tiny_model):
    for module in (ordering, train):
        monkeypatch.setattr(module, "RELEASED_MODEL", tiny_model)
    monkeypatch.setattr(ordering, "_load_once", ordering.load)
    stories = [story.sentences for story in toy_split("own", "train")[:30]]
    (tmp_path / "my_documents.txt").write_text("\n\n".join(map("\n".join, stories)))
    (tmp_path / "story.txt").write_text(" ".join(stories[0]))
    (tmp_path / "stories.csv").write_text("\n".join(["text", *map(" ".join, stories[:3])]))
    (tmp_path / "download").mkdir()
    for name, text in NEURIPS.items():
        (tmp_path / "download" / name).write_text(text)
    (tmp_path / "tiny.toml").write_text(QUICK_PROFILE + "neurips = {}\narxiv = {}\n")
    for name in list(profiles.BUILT_IN):
        stand_in = Path(shutil.copy(tmp_path / "tiny.toml", tmp_path / f"{name}.toml"))
        monkeypatch.setitem(profiles.BUILT_IN, name, stand_in)
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(store, "project_root", lambda: tmp_path)
    monkeypatch.setattr("rebart.experiments.plan.CATEGORIES", ())
    monkeypatch.setattr("rebart.experiments.plan.CORPORA", ("neurips",))
    monkeypatch.setattr("rebart.data.preparation.locate", lambda *_: tmp_path / "download")
    # test_book and test_smoke execute the chapters and lay them out, which takes minutes.
    monkeypatch.setattr(book, "write_chapters", lambda *_: None)
    monkeypatch.setattr(book, "build_html", lambda source: source)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run(page, readers_folder, tiny_model, cli, monkeypatch):
    def run(words):
        if words[0] == "echo":
            given = io.TextIOWrapper(io.BufferedReader(io.BytesIO(words[1].encode())))
            monkeypatch.setattr(sys, "stdin", given)
        # What comes before it is a pipe or a launcher, which test_processes tries.
        ours = [i for i, word in enumerate(words) if Path(word).name == "rebart"]
        if ours:
            done = cli(*words[ours[0] + 1 :])
            assert done.status == 0, (words, done.err)
        elif words[0] == "papermill":
            model = ["-p", "model", tiny_model] * ("order_your_own" in words[1])
            subprocess.run([sys.executable, "-m", *words, *model], check=True)
        else:  # a benchmark, which takes half an hour
            assert (words[0], (ROOT / words[1]).is_file()) == ("python", True), words

    if "results/cpu/marker-neurips" in page.read_text().replace("my_results", ""):
        shutil.copytree(ROOT / "results/cpu/marker-neurips", "results/cpu/marker-neurips")
    profile = readers_folder / "own.toml"
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, {})
        elif language == "toml":
            with profile.open("a") as growing:
                growing.write(code)
            assert profiles.load_profile(str(profile)).recipes
        else:
            for line in code.replace("$HOME", os.fspath(readers_folder)).splitlines():
                if not line.startswith(("#", *NEEDS_THE_NETWORK)):
                    run(shlex.split(line, comments=True))


def test_the_command_reference_is_fresh():
    options = ["--name", "rebart", "--title", "Command reference"]
    typer = [sys.executable, "-m", "typer", "rebart.cli", "utils", "docs", *options]
    fresh = subprocess.check_output(typer, text=True)
    assert (GUIDE / "commands.md").read_text().strip() == fresh.strip(), "run `make chapters`"


def test_the_readme_and_the_books_contents_list_every_page():
    readme, contents = ((ROOT / name).read_text() for name in ("README.md", "_toc.yml"))
    for page in GUIDE.glob("*.md"):
        assert f"(book/guide/{page.name})" in readme
        assert f"guide/{page.stem}\n" in contents
