from rebart.experiments.plan import plan
from rebart.experiments.profiles import load_profile
from rebart.report.contents import chapter_notebooks
from rebart.report.tables import NOT_RUN, NOTHING_RUN


def test_smoke_carries_out_every_kind_of_run_and_fills_every_table(cli, tmp_path):
    done = cli("reproduce", "--profile", "smoke", "--results", tmp_path, "--out", tmp_path)
    assert done.status == 0, done.err
    for notebook in chapter_notebooks(load_profile("smoke")):
        page = (tmp_path / "html" / "chapters" / f"{notebook.stem}.html").read_text()
        assert "mean nothing" in page
        assert f"<td>{NOT_RUN}</td>" not in page
        assert NOTHING_RUN not in page
        assert "<td>not tested</td>" not in page


def test_paper_plans_whatever_the_chapters_compare():
    paper, smoke = ({run.name for run in plan(load_profile(name))} for name in ("paper", "smoke"))
    trials = {"recipe-every-batch", "recipe-numbers", "trial-marker", "trial-slower"}
    assert smoke - paper == trials | {"released"}
