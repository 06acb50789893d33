"""Other systems' files, against the committed records."""

import json

import pytest

from rebart import UserError
from rebart.analysis import scores
from rebart.experiments.profiles import OutsidePredictions, load_profile
from rebart.experiments.store import Store
from rebart.systems import read_outside


@pytest.fixture(scope="module")
def main():
    """A sample: 500 of the split's 944 documents."""
    return Store(load_profile("cpu")).predictions("marker-aan", "aan.validation")


@pytest.fixture
def entry(tmp_path):
    def write(rows):
        (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return OutsidePredictions(corpus="aan", split="validation", file=tmp_path / "mine.jsonl")

    return write


def backwards(predictions):
    return [{"id": p.id, "gold": p.gold, "predicted": p.gold[::-1]} for p in predictions]


def test_only_the_main_runs_documents_are_scored(entry, main, capsys):
    right = [{"id": f"train-{n}", "gold": [1, 0], "predicted": [1, 0]} for n in range(800)]
    row = scores(read_outside(entry(right + backwards(main)[::-1]), main))
    assert (row["Documents"], row["PMR"].value, row["τ"].value) == (500, 0, -1)
    assert "800 rows are left out" in capsys.readouterr().err


def test_a_part_of_the_documents_is_refused(entry, main):
    with pytest.raises(UserError, match=f"lacks 497 of the 500 .* such as '{main[3].id}'"):
        read_outside(entry(backwards(main[:3])), main)


def test_another_shuffle_is_refused(entry, main):
    rows = backwards(main)
    rows[6]["gold"] = rows[6]["gold"][::-1]
    with pytest.raises(UserError, match="line 7 has another shuffle"):
        read_outside(entry(rows), main)


def test_a_split_that_no_main_run_was_tested_on_is_refused(entry, main):
    with pytest.raises(UserError, match="cannot be checked"):
        read_outside(entry(backwards(main)), [])
