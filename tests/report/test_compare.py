"""`compare.ipynb`, executed as the guide says."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import papermill

from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store


def read(path):
    return pd.read_csv(path, index_col=0)


def pmr(predictions):
    return 100 * np.mean([p.predicted == p.gold for p in predictions])


@pytest.fixture(scope="module")
def ours():
    return Store(load_profile("cpu")).predictions("marker-neurips", "neurips")


@pytest.fixture(scope="module")
def out(tmp_path_factory, ours):
    folder = tmp_path_factory.mktemp("compare")
    rows = ({"id": p.id, "gold": p.gold, "predicted": p.gold[::-1]} for p in ours)
    (folder / "mine_&_1.jsonl").write_text("\n".join(map(json.dumps, rows)))
    systems = "mine_&_1.jsonl,marker-neurips,released"
    done = papermill(folder, "compare.ipynb", systems=systems, corpora="neurips", out_dir="out")
    assert done.returncode == 0, done.stderr
    return folder / "out"


def test_the_tables_have_just_the_named_systems_and_the_published_rows(out, ours):
    scores, differences = read(out / "scores.csv"), read(out / "differences.csv")
    published = ["RE-BART, published", "BERSON, published"]
    assert list(scores.index) == ["mine_&_1", "marker-neurips", "released", *published]
    assert scores.loc["mine_&_1", "τ"] == -1
    assert scores.loc["RE-BART, published", "PMR"] == 57.03
    assert differences.loc["marker-neurips", "PMR"] == pytest.approx(pmr(ours), abs=1e-3)
    assert differences.loc["marker-neurips", "p, PMR"] < 0.001
    assert all((out / f"{name}.pdf").read_bytes()[:4] == b"%PDF" for name in ("length", "position"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX with booktabs")
def test_the_latex_compiles(out):
    parts = [rf"\input{{{path.name}}}\par" for path in out.glob("*.tex")]
    parts += [rf"\includegraphics{{{path.name}}}\par" for path in out.glob("*.pdf")]
    assert len(parts) == 7
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (out.parent / "paper.tex").write_text("\n".join([head, *parts, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-output-directory", "..", "../paper.tex"]
    done = subprocess.run(command, cwd=out, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stdout[-2000:]


def test_seeds_are_gathered_and_a_sweep_is_named_by_what_differs(cli, store, tmp_path):
    where = ["--profile", store.profile.source, "--results", store.root]
    names = ["marker-rocstories", "marker-rocstories-seed1"]
    assert cli("run", *names, *where).status == 0
    assert cli("run", names[0], "--recipe", "learning_rate=0.01", *where).status == 0
    options = {"systems": names[0], "results_dir": store.root, "out_dir": "out"}
    done = papermill(tmp_path, "compare.ipynb", **options)
    assert done.returncode == 0, done.stderr

    values = [pmr(store.predictions(name, "rocstories")) for name in names]
    [shown] = read(tmp_path / "out" / "seeds.csv")["PMR"]
    assert shown == f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}"
    seeds = read(tmp_path / "out" / "sweep.csv")["Seeds"].to_dict()
    assert seeds == {"learning_rate = 0.001": 2, "learning_rate = 0.01": 1}
