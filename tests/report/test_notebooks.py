import json
import re
import shutil
from base64 import b64decode
from collections import Counter
from pathlib import Path

import nbformat
import pytest
from chapters import COMMITTED
from helpers import DEFAULTS, papermill

from rebart import UserError
from rebart.analysis import as_frame
from rebart.experiments.execution import execute
from rebart.experiments.plan import marker_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store
from rebart.published import published_score, published_scores
from rebart.report import book, contents
from rebart.report.numbers import listed
from rebart.report.parameters import CompareParameters, Parameters, PosterParameters, TextParameters
from rebart.report.study import open_study
from rebart.report.tables import table
from rebart.report.texts import paragraph
from rebart.resources import project_root
from rebart.runtime.options import RunOptions
from rebart.statistics import Estimate

ROOT = project_root()


@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_has_the_parameters_and_no_outputs(path):
    cells = nbformat.read(path, as_version=4).cells
    [cell] = [cell for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    defaults = {}
    exec(cell.source, {}, defaults)
    kinds = {
        "poster": PosterParameters,
        "order_your_own": TextParameters,
        "compare": CompareParameters,
    }
    kind = kinds.get(path.stem, Parameters)
    assert defaults == dict.fromkeys(kind.model_fields) | DEFAULTS
    assert not any(cell.get("outputs") for cell in cells)


def test_the_smoke_profile_trains_and_predicts_from_any_folder(tmp_path):
    options = {"profile": "smoke", "corpora": "rocstories", "results_dir": "here"}
    done = papermill(tmp_path, "main_results.ipynb", **options)
    assert done.returncode == 0, done.stderr
    losses = (
        Store(load_profile("smoke"), tmp_path / "here").read("marker-rocstories").training.losses
    )
    assert losses[-1] < losses[0] / 2
    assert "mean nothing" in (tmp_path / "out.ipynb").read_text()


def test_a_downloaded_chapter_obeys_its_parameters(tmp_path):
    done = papermill(tmp_path, COMMITTED / "datasets.ipynb", profile="paper", run_missing="false")
    assert "census-neurips --profile paper" in done.stderr.strip().splitlines()[-1]


def test_a_mistyped_parameter_stops_papermill(tmp_path):
    done = papermill(tmp_path, "method.ipynb", profil="smoke")
    assert done.returncode != 0
    last = done.stderr.strip().splitlines()[-1]
    assert last == "UserError: Unknown parameter 'profil': did you mean profile?"


def test_parameters_are_read_as_papermill_hands_them_over():
    given = {"corpora": "sind, aan,sind", "seed": "3", "run_missing": "false", "data_dir": 2021}
    found = Parameters.read(DEFAULTS | given)
    assert (open_study(DEFAULTS | given).corpora, found.seed) == (["sind", "aan"], 3)
    assert (found.run_missing, found.data_dir) == (False, Path("2021"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("profile", "tpu"),
        ("corpora", "roc"),
        ("corpora", []),
        ("seed", -1),
        ("seed", 1.5),
        ("seed", True),
        ("device", 0),
        ("run_missing", "maybe"),
        ("results_dir", True),
    ],
)
def test_a_bad_value_is_named(name, value):
    with pytest.raises(UserError) as raised:
        open_study(DEFAULTS | {name: value})
    [message] = str(raised.value).splitlines()
    assert repr(value) in message


def test_a_notebook_neither_trains_under_cpu_nor_borrows_a_record(tmp_path):
    with pytest.raises(UserError, match="rebart run marker-neurips"):
        open_study(DEFAULTS | {"results_dir": tmp_path}).record("marker-neurips")
    with pytest.raises(UserError, match="rebart run census-aan --profile paper"):
        open_study(
            DEFAULTS | {"profile": "paper", "run_missing": False, "results_dir": tmp_path}
        ).record("census-aan")


def test_records_of_different_texts_are_not_mixed_in_silence(store, monkeypatch):
    options = DEFAULTS | {"profile": store.profile.source, "results_dir": store.root}
    open_study(options).record("census-rocstories")
    path = store.folder / "census-rocstories" / "record.json"
    other = json.loads(path.read_text())
    other["splits"]["test"]["fingerprint"] = "another"
    path.write_text(json.dumps(other))

    study, shown = open_study(options), []
    monkeypatch.setattr("rebart.report.study.display", shown.append)
    study.record("census-rocstories")
    study.record("marker-rocstories")
    [warning] = shown
    assert "different versions of `rocstories/test`" in warning.data


def test_a_test_on_another_copy_is_left_out_if_zero_shot_and_otherwise_marked(tmp_path):
    for name in ("marker-aan", "marker-sind", "released"):
        shutil.copytree(project_root() / "results" / "cpu" / name, tmp_path / "cpu" / name)
    path = tmp_path / "cpu" / "marker-sind" / "record.json"
    record = json.loads(path.read_text())
    record["evaluations"]["sind"]["fingerprint"] = "another"
    path.write_text(json.dumps(record))

    ours, study = open_study(DEFAULTS), open_study(DEFAULTS | {"results_dir": tmp_path})
    assert len(ours.predictions("marker-aan", "sind")) == 1000
    assert study.predictions("marker-aan", "sind") == []
    assert study.predictions("marker-sind", "sind") == ours.predictions("marker-sind", "sind")
    assert study.predictions("marker-sind", "aan") == ours.predictions("marker-sind", "aan")
    assert study.predictions("released", corpus="sind", split="test", decoding="fast")
    assert [each.label("sind", "released") for each in (ours, study)] == [
        "SIND",
        "SIND (another copy)",
    ]


def test_an_optional_run_is_shown_only_once_it_has_a_record(profile_file, store):
    profile_file.write_text('optional = ["marker-rocstories"]\n' + profile_file.read_text())
    options = DEFAULTS | {"profile": str(profile_file), "results_dir": store.root}
    assert open_study(options | {"run_missing": True}).record("marker-rocstories") is None
    execute(marker_run(store.profile, "rocstories"), store, RunOptions())
    assert open_study(options).predictions("marker-rocstories", "rocstories")


@pytest.mark.parametrize("query", [{}, {"corpsu": "aan"}, {"evaluation": "aan", "split": "test"}])
def test_a_vague_or_misspelt_query_for_predictions_is_no_empty_result(query):
    with pytest.raises(TypeError):
        open_study(DEFAULTS).predictions("marker-aan", **query)


def test_a_corpus_is_a_stand_in_only_where_the_records_used_our_copy(store):
    ours = open_study(DEFAULTS)
    other = open_study(DEFAULTS | {"profile": store.profile.source, "results_dir": store.root})
    assert ours.label("movie_plots") == "Movie Plots (stand-in)"  # with no record read yet
    assert ours.caveat
    assert ours.label("aan") == "AAN"
    other.record("census-movie_plots")
    assert other.label("movie_plots") == "Movie Plots"
    assert ours.budget("neurips") == 2800 / (2400 * 10)
    assert ours.budget("sind") == 8000 / (40_155 * 5)


def test_a_mistyped_run_is_refused_and_one_that_the_profile_lacks_is_not_run(store):
    study = open_study(DEFAULTS | {"profile": store.profile.source, "results_dir": store.root})
    assert study.predictions("text-aan", "aan") == []
    with pytest.raises(UserError, match="did you mean text-aan"):
        study.predictions("txet-aan", "aan")


@pytest.mark.parametrize(("names", "holds"), [([], True), (["AAN"], False)])
def test_a_failed_premise_or_a_lack_of_evidence_stops_the_committed_book_and_no_other(
    monkeypatch, names, holds
):
    def write(**parameters):
        open_study(DEFAULTS | parameters)
        with paragraph() as say:
            say(f"A bold claim about {listed(names)}.", holds=holds)
        with paragraph() as say:
            say("A true one.")

    shown = []
    monkeypatch.setattr("rebart.report.texts.display", shown.append)
    write(corpora="aan")
    assert [each.data for each in shown] == ["A true one."]
    with pytest.raises(LookupError):
        write()


def test_a_quarter_of_the_notebooks_code_is_visible_in_the_book():
    cells = (c for p in ROOT.glob("notebooks/*.ipynb") for c in nbformat.read(p, 4).cells)
    lines = Counter()
    for cell in (cell for cell in cells if cell.cell_type == "code"):
        is_hidden = {"hide-input", "remove-input", "remove-cell"} & {*cell.metadata.get("tags", [])}
        lines[bool(is_hidden)] += len(cell.source.splitlines())
    assert lines[False] >= lines.total() / 4


def test_verdicts_rest_on_the_papers_recipe_where_it_was_run_but_a_reruns_on_itself():
    def over_berson(**parameters):
        study = open_study(DEFAULTS | {"corpora": "neurips"} | parameters)
        return study.findings("main_results")["beats_berson"].evidence["NeurIPS"]

    predictions = Store(load_profile("cpu")).predictions("marker-neurips", "neurips.test-402")
    lora = sum(p.predicted == p.gold for p in predictions) / 402
    book, rerun = over_berson(), over_berson(results_dir=ROOT / "results")
    assert (book.recipe, rerun.recipe) == ("paper's recipe", "")
    assert rerun.interval.value == pytest.approx(lora - published_score("BERSON", "neurips", "pmr"))
    assert book.interval != rerun.interval


def test_the_neurips_run_that_exists_serves_gpu_until_it_has_its_own(tmp_path):
    study = open_study(DEFAULTS | {"profile": "gpu", "results_dir": tmp_path})
    assert list(study.runs) == ["marker-neurips"]
    assert study.record("marker-neurips").name == "paper-recipe-both"
    assert study.predictions("marker-aan", "aan") == []


def test_a_table_formats_numbers_and_its_csv_keeps_them_numeric():
    rows = [
        {"System": "ours", "Documents": 1200, "PMR": Estimate(0.5, 0.25, 0.75), "τ": -0.0001},
        {"System": "theirs", "PMR": published_score("RE-BART", "neurips", "pmr"), "τ": -0.25},
        {"System": "other", "Documents": 0},
    ]
    html = table(rows, "name", "").data
    assert re.findall("<td>(.*?)</td>", re.sub("</?small>", "", html)) == [
        *("1,200", "50.0 [25.0, 75.0]", "0.000"),
        *("–", "57.03", "−0.250"),
        *("not run", "–", "–"),
    ]
    assert b64decode(re.search('base64,(.*?)"', html)[1]).decode("utf-8-sig").splitlines() == [
        'System,Documents,PMR,"PMR, low","PMR, high",τ',
        "ours,1200,50,25,75,-0.0001",
        "theirs,,57.03,,,-0.25",
        "other,0,,,,",
    ]


def test_a_published_score_keeps_its_printed_decimals_in_a_frame():
    frame = as_frame({"RE-BART": published_scores("RE-BART", "neurips")}, "System")
    assert re.findall("<td>(.*?)</td>", table(frame, "name", "").data) == ["77.41", "57.03", "0.89"]


def test_a_tables_latex_is_booktabs_with_its_text_escaped():
    html = table([{"Run": "a_b & 5%", "τ": Estimate(-0.5, -0.75, 0.25)}], "name", "").data
    latex = b64decode(re.search('name.tex" href="[^,]*,(.*?)"', html)[1]).decode()
    assert latex.splitlines()[1:-1] == [
        r"\toprule",
        r"Run & $\tau$ \\",
        r"\midrule",
        r"a\_b \& 5\% & $-$0.500 {[}$-$0.750, 0.250{]} \\",
        r"\bottomrule",
    ]


def test_no_two_downloads_share_a_name():
    pages = "".join(path.read_text() for path in COMMITTED.glob("*.ipynb"))
    names = re.findall(r'download=\\"(.*?)\\"', pages)
    assert {"table3.csv", "table3.tex", "figure5.pdf"} <= set(names)
    assert len(names) == len(set(names))


def test_text_in_a_table_stays_text():
    html = table([{"<b>": "<script>", "x": "a & b"}], "name", "<i>").data
    assert not any(tag in html for tag in ("<b>", "<script>", "<i>"))
    assert "a &amp; b" in html


def stale_chapters(store):
    """The chapters that are missing, left over, or made from other notebooks or records."""
    wanted = {
        path.stem: book.stamp(path, store) for path in contents.chapter_notebooks(store.profile)
    }
    committed = COMMITTED.glob("*.ipynb")
    found = {p.stem: json.loads(p.read_bytes())["metadata"].get("rebart_stamp") for p in committed}
    return sorted(name for name in wanted | found if wanted.get(name) != found.get(name))


def test_the_committed_chapters_are_fresh():
    assert stale_chapters(Store(load_profile("cpu"))) == [], "run `make chapters`"


def test_an_edited_notebook_or_record_makes_a_chapter_stale(tmp_path, monkeypatch):
    for folder in ("notebooks", "results/cpu"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "_toc.yml", tmp_path)
    monkeypatch.setattr(contents, "project_root", lambda: tmp_path)

    def stale():
        return stale_chapters(Store(load_profile("cpu"), tmp_path / "results"))

    assert stale() == []
    notebook = tmp_path / "notebooks" / "method.ipynb"
    notebook.write_text(notebook.read_text().replace("pear tree", "plum tree"))
    assert stale() == ["method"]
    record = tmp_path / "results" / "cpu" / "marker-neurips" / "record.json"
    record.write_text(record.read_text().replace('"documents": 377', '"documents": 378'))
    assert "main_results" in stale()


def test_a_resumed_runs_validations_are_in_the_order_of_its_training(monkeypatch):
    study = open_study(DEFAULTS)
    last_first = study.evaluations("paper-recipe", split="validation")[::-1]
    monkeypatch.setattr(study, "evaluations", lambda *_, **__: last_first)
    assert list(study.validations("paper-recipe")) == [20, 40, 60, 80, 100]
