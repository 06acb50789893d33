"""What a researcher does from the guide alone, in a real shell, with nothing stubbed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import NEURIPS, QUICK_PROFILE, new_model, papermill
from reader import BLOCK

from rebart.corpora.built_in import toy_split
from rebart.resources import project_root

ROOT = project_root()


def follow(page, folder, documents):
    """Carry out a page's examples in `folder`, and return what they print."""
    stories = ("\n".join(story.sentences) for story in toy_split("own", "train")[:documents])
    (folder / "my_documents.txt").write_text("\n\n".join(stories))
    (folder / "notebooks").symlink_to(ROOT / "notebooks")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed, text = "", (ROOT / "book" / "guide" / page).read_text()
    for language, code in BLOCK.findall(text):
        if language == "toml":
            (folder / re.search(r"as `(\w+\.toml)`", text)[1]).write_text(code)
            continue
        program = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
        options = {"cwd": folder, "env": os.environ | path, "capture_output": True, "text": True}
        done = subprocess.run([*program, "-c", code], **options)
        assert done.returncode == 0, (code, done.stderr[-2000:])
        printed += done.stdout
    return printed


def test_own_corpus(tmp_path):
    # A folder that has the backbone's name takes the place of its download.
    model, backbone = new_model(), tmp_path / "facebook" / "bart-base"
    model.backbone.save_pretrained(backbone)
    model.format.tokenizer.save_pretrained(backbone)
    follow("own_corpus.md", tmp_path, documents=40)

    pages = {p.stem: p.read_text() for p in (tmp_path / "_build/mine/html/chapters").glob("*.html")}
    assert pages.keys() == {"own_corpus", "systems", "provenance"}
    assert all("marker-recipes" in page and "published" not in page for page in pages.values())
    assert len(list((tmp_path / "my_results" / "mine").glob("marker-recipes*"))) == 4


@pytest.mark.skipif("REBART_SHARED" not in os.environ, reason="needs ROCStories and BART-large")
def test_own_system(tmp_path):
    shutil.copytree(
        Path(os.environ["REBART_SHARED"]) / "formats/stack", tmp_path / "sentence-ordering/data/roc"
    )
    (tmp_path / "results").symlink_to(ROOT / "results")
    printed = follow("own_system.md", tmp_path, documents=4)
    assert "A minus B on the 9,816 documents" in printed
    assert printed.count("Predicted order") == 3 + 10
    assert re.search(r"documents +4 ", printed)
    assert "RE-BART, published & -- & 90.78 & 81.88" in (tmp_path / "out/scores.tex").read_text()
    assert "shortest-first (outside)" in (tmp_path / "systems.ipynb").read_text()


def test_the_colab_notebook_goes_from_the_corpus_to_a_chapter(tmp_path):
    profile = QUICK_PROFILE.replace("toy = true", "zero_shot = true").replace(
        "rocstories", "neurips"
    )
    (tmp_path / "tiny.toml").write_text(profile.replace("= 20", "= 600"))
    (tmp_path / "download").mkdir()
    for name, text in NEURIPS.items():
        (tmp_path / "download" / name).write_text(text)
    options = {"profile": "tiny.toml", "storage": "drive", "source": "download"}
    done = papermill(tmp_path, "colab/neurips.ipynb", **options)
    assert done.returncode == 0, done.stderr
    shown = (tmp_path / "out.ipynb").read_text()
    assert all(sign in shown for sign in ("starting on", "95% interval", "What we found"))
    assert list((tmp_path / "drive" / "results" / ".cache").rglob("weights.safetensors"))
