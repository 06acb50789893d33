"""The guide's examples, in a copy of the project whose profiles and released model are tiny."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import NEURIPS, QUICK_PROFILE, new_model

from rebart.corpora.built_in import toy_split
from rebart.corpora.names import CORPORA
from rebart.method.recipe import Recipe
from rebart.ordering.folders import WEIGHTS, Card, write_card
from rebart.resources import project_root
from rebart.runtime.checkpoints import save_weights

ROOT = project_root()
GUIDE = ROOT / "book" / "guide"
PAGES = sorted([*GUIDE.glob("*.md"), *(ROOT / "book" / "development").glob("*.md")])
IN_A_SHELL = ("own_system", "own_corpus")  # test_walkthroughs runs these as they stand


def tiny_project(folder):
    package = shutil.copytree(ROOT / "rebart", folder / "rebart")
    for profile in package.glob("experiments/profiles/*.toml"):
        profile.write_text(QUICK_PROFILE + "neurips = {}\narxiv = {}\n")
    smoke = (
        package / "experiments" / "profiles" / "smoke.toml"
    )  # names the runs that may be lacking
    others = "".join(f"{c} = {{}}\n" for c in CORPORA if c != "rocstories")
    texts = "".join(f'text-{c} = {{ corpus = "{c}" }}\n' for c in CORPORA)
    smoke.write_text(f"{QUICK_PROFILE}{others}[variants]\n{texts}")
    gpu = package / "experiments" / "profiles" / "gpu.toml"
    gpu.write_text('extends = "cpu"\nqueue = ["marker-neurips"]\n[recipe]\nseed = 1')
    recipe, released = Recipe(backbone="tiny-bart", lora_rank=2), package / "ordering" / "released"
    save_weights(released / WEIGHTS, new_model(recipe))
    write_card(released, Card(recipe=recipe))
    return folder


def readers_folder(folder):
    (folder / "download").mkdir(parents=True)
    for name, text in NEURIPS.items():
        (folder / "download" / name).write_text(text)
    stories = [story.sentences for story in toy_split("own", "train")[:30]]
    (folder / "my_documents.txt").write_text("\n\n".join(map("\n".join, stories)))
    (folder / "story.txt").write_text(" ".join(stories[0]))
    (folder / "stories.csv").write_text("\n".join(["text", *map(" ".join, stories[:3])]))
    for name in ("notebooks", "results", "benchmarks"):
        (folder / name).symlink_to(ROOT / name)
    return folder


def test_the_guides_examples_run(tmp_path):
    pages = [page for page in PAGES if page.stem not in IN_A_SHELL]
    jobs = [path for page in pages for path in (page, readers_folder(tmp_path / page.stem))]
    environment = os.environ | {"PYTHONPATH": str(tiny_project(tmp_path / "project"))}
    command = [sys.executable, Path(__file__).with_name("reader.py"), *jobs]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "marker-neurips: recorded." in done.stderr
    assert "held-out documents" in done.stdout


def test_the_command_reference_is_fresh():
    options = ["--name", "rebart", "--title", "Command reference"]
    typer = [sys.executable, "-m", "typer", "rebart.cli", "utils", "docs", *options]
    fresh = subprocess.check_output(typer, text=True)
    assert not re.search(r"\w,?\.\.\.$", fresh, re.MULTILINE)  # a summary that was cut short
    assert (GUIDE / "commands.md").read_text().strip() == fresh.strip(), "run `make chapters`"


def test_the_readme_and_the_books_contents_list_every_page():
    readme, contents = ((ROOT / name).read_text() for name in ("README.md", "_toc.yml"))
    for page in PAGES:
        assert f"(book/{page.parent.name}/{page.name})" in readme
        assert f"{page.parent.name}/{page.stem}\n" in contents
