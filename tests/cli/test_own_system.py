"""`rebart shuffle`, `compare` and `show`, and outside predictions in a profile."""

import json
import sys

import numpy as np
import pytest
from helpers import QUICK_PROFILE, story
from scipy.stats import binomtest

import rebart
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rows_of(done):
    assert done.status == 0, done.err
    return [json.loads(line) for line in done.out.splitlines()]


@pytest.fixture(autouse=True)
def stories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stories.txt").write_text("\n\n".join("\n".join(story(n)) for n in range(40)))


@pytest.fixture
def inputs(cli):
    return rows_of(cli("shuffle", "stories.txt"))


def test_gold_undoes_the_shuffle(inputs):
    assert [[row["sentences"][i] for i in row["gold"]] for row in inputs] == [
        *map(story, range(40))
    ]
    assert len({tuple(row["gold"]) for row in inputs}) > 20


def test_shuffled_rows_are_read_as_the_documents_that_they_were(cli, inputs, tmp_path):
    assert rows_of(cli("shuffle", write_rows(tmp_path / "again.jsonl", inputs))) == inputs


def test_a_corpus_is_shuffled_as_its_run_was_tested(cli, tmp_path):
    (tmp_path / "own.toml").write_text(
        QUICK_PROFILE.replace("toy = true", "").replace("rocstories", "mine")
    )
    cli("prepare", "mine", "stories.txt")
    assert cli("run", "marker-mine", "--profile", "own.toml", "--results", "out").status == 0
    recorded = "out/own/marker-mine/predictions/mine.jsonl.gz"
    field = ("--field", "constrained")  # so short a training writes no valid order by itself
    perfect = [row | {"predicted": row["gold"]} for row in rows_of(cli("shuffle", "mine"))]
    [scores] = rows_of(cli("score", recorded, "--json", *field))
    comparison = rebart.compare(perfect, recorded, field_b="constrained")
    assert (comparison.documents, comparison.tau.difference) == (
        4,
        pytest.approx(1 - scores["tau"]),
    )
    assert cli("show", recorded, *field).out.count("Step 0 of story") == 2 * 4


def test_compare_pairs_by_id_and_not_by_line(cli, inputs, tmp_path):
    right = [row | {"predicted": row["gold"]} for row in inputs]
    mixed = [
        row | {"predicted": row["gold"][:: 1 if i % 4 else -1]} for i, row in enumerate(inputs)
    ]
    files = write_rows(tmp_path / "a", mixed[:32][::-1]), write_rows(tmp_path / "b", right)
    [result] = rows_of(cli("compare", *files, "--json"))
    # A quarter of A's are reversed, which has a τ of -1 and the middle sentence in place.
    assert (result["documents"], result["only_a"], result["only_b"]) == (32, 0, 8)
    assert [result[m]["difference"] for m in ("pmr", "tau", "acc")] == pytest.approx(
        [-0.25, -0.5, -0.2]
    )
    assert result["pmr"]["low"] == pytest.approx(-0.25 - 1.96 * (0.25 * 0.75 / 32) ** 0.5, abs=0.04)
    printed = cli("compare", *files).out
    assert "-0.2500" in printed
    assert printed.splitlines()[1] == "Left out: 8 that only B has"


@pytest.mark.parametrize("predicted", [[0, 1, 2], [2, 1, 0]])
def test_compare_forgives_both_systems_a_swap_of_identical_sentences(predicted):
    row = {"id": 1, "gold": [2, 1, 0], "predicted": [0, 1, 2]}
    with_text = row | {"predicted": predicted, "sentences": ["Tap.", "Who is it?", "Tap."]}
    assert rebart.compare([with_text], [row]).tau.difference == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda row: row | {"gold": row["gold"][::-1]}, "different shuffles"),
        (lambda row: row | {"id": f"x{row['id']}"}, "no id in common"),
        (lambda row: row | {"id": 1}, "repeats the id"),
        (lambda row: row | {"id": None}, "has no `id`"),
    ],
)
def test_files_that_cannot_be_paired_are_refused(refused, inputs, tmp_path, change, cause):
    rows = [row | {"predicted": row["gold"]} for row in inputs]
    files = write_rows(tmp_path / "a", rows), write_rows(tmp_path / "b", map(change, rows))
    assert cause in refused("compare", *files)


@pytest.fixture
def predictions(inputs, tmp_path):
    """Story 0 is right, 1 has its first two sentences swapped, and 2 is reversed."""
    orders = [(0, 1, 2, 3, 4), (1, 0, 2, 3, 4), (4, 3, 2, 1, 0)]
    rows = (
        {"id": row["id"], "gold": row["gold"], "predicted": [row["gold"][i] for i in order]}
        | {"confidence": confidence}
        for row, order, confidence in zip(inputs, orders, (0.9, 0.8, 0.1), strict=False)
    )
    return write_rows(tmp_path / "predictions.jsonl", rows)


def test_show_marks_what_is_misplaced_and_sorts_the_errors(cli, predictions):
    def shown(sort):
        return cli("show", predictions, "--corpus", "stories.txt", "--sort", sort, "--limit", 1).out

    assert "story 0" in shown("file")
    assert "story 2" in shown("worst")
    assert shown("confident").split("Predicted order\n")[1].splitlines()[:3] == [
        f"*  2  {story(1)[1]}",
        f"*  1  {story(1)[0]}",
        f"   3  {story(1)[2]}",
    ]


def test_show_refuses_another_text_under_the_same_id(refused, predictions, tmp_path):
    (tmp_path / "other.txt").write_text("\n\n".join("\n".join(story(n)) for n in range(50, 60)))
    assert "another text" in refused("show", predictions, "--corpus", "other.txt")
    assert "--corpus" in refused("show", predictions)


def test_a_document_of_one_sentence_is_no_test(cli, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(["A title", "", *story(1)]))
    assert [len(row["gold"]) for row in rows_of(cli("shuffle", "a.txt"))] == [5]


@pytest.fixture
def pairs(cli, tmp_path):
    """Documents of two sentences, each predicted the wrong way round."""
    (tmp_path / "pairs.txt").write_text("\n\n".join("\n".join(story(n, 2)) for n in range(40)))
    return [row | {"order": row["gold"][::-1]} for row in rows_of(cli("shuffle", "pairs.txt"))]


def shown_sentences(cli, *arguments):
    lines = cli("show", *arguments, "--limit", 0).out.splitlines()
    return [line[6:] for line in lines if "Step" in line]


TRUE_THEN_REVERSED = [sentence for n in range(40) for sentence in story(n, 2) + story(n, 2)[::-1]]


def test_show_takes_a_rows_own_input(cli, pairs, tmp_path):
    plain = [{"predicted": row.pop("order")} | row for row in map(dict, pairs)]
    ordered = [
        row | {"shuffled": row["sentences"], "sentences": story(n, 2)[::-1]}
        for n, row in enumerate(pairs)
    ]
    for rows in (plain, ordered):
        assert shown_sentences(cli, write_rows(tmp_path / "rows", rows)) == TRUE_THEN_REVERSED


def test_show_does_not_guess_what_sentences_beside_an_order_are(cli, refused, pairs, tmp_path):
    file = write_rows(tmp_path / "rows", pairs)
    assert "rename it `shuffled`" in refused("show", file)
    assert shown_sentences(cli, file, "--corpus", "pairs.txt") == TRUE_THEN_REVERSED


def test_show_stars_no_sentence_that_reads_as_the_true_one(cli, tmp_path):
    row = {"id": 7, "sentences": ["Tap.", "Who?", "Tap."], "gold": [2, 1, 0], "predicted": "0 1 2"}
    document = ["   1  Tap.", "   2  Who?", "   3  Tap."]
    assert cli("show", write_rows(tmp_path / "rows", [row])).out.splitlines() == [
        *("7: τ 1.00, 3 of 3 in place", "True order", *document, "Predicted order", *document)
    ]


def test_show_spells_out_control_characters(cli, tmp_path):
    sentences = ["Né \x1b[31mred.", "A \x9b2J and half a pair \ud83d."]
    row = {"id": "a\x1b]0;title\x07\n", "sentences": sentences, "gold": [0, 1], "predicted": [1, 0]}
    assert cli("show", write_rows(tmp_path / "rows", [row])).out.splitlines()[:4] == [
        r"a\u001b]0;title\u0007\u000a: τ -1.00, 0 of 2 in place",
        "True order",
        r"   1  Né \u001b[31mred.",
        r"   2  A \u009b2J and half a pair \ud83d.",
    ]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_spared_a_texts_control_characters(
    cli, tmp_path, monkeypatch, is_terminal
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    sentences = ["A \x9b2J.", "B."]
    done = cli("shuffle", write_rows(tmp_path / "rows.jsonl", [{"sentences": sentences}]))
    assert ("\x9b" in done.out) != is_terminal
    assert sorted(json.loads(done.out)["sentences"]) == sentences


def test_a_run_is_compared_by_its_name(cli, refused, tmp_path):
    ours = Store(load_profile("cpu")).predictions("marker-sind", "sind")
    perfect = [{"id": p.id, "gold": p.gold, "predicted": [i + 1 for i in p.gold]} for p in ours]
    file, pmr = write_rows(tmp_path / "a", perfect), np.mean([p.gold == p.predicted for p in ours])
    [found] = rows_of(cli("compare", file, "marker-sind", "--count-from", 1, "--json"))
    assert (found["documents"], found["pmr"]["difference"]) == (5055, pytest.approx(1 - pmr))
    assert rebart.compare("released", "marker-neurips").documents == 377
    assert rebart.compare("marker-aan", "marker-sind", corpus="sind").documents == 1000
    assert "no id in common" in refused("compare", "marker-aan", "marker-sind")
    assert "no finished run" in refused("compare", "marker-ann", "marker-sind")


def test_the_p_value_of_pmr_is_mcnemars():
    def system(right):
        return [
            {"id": i, "gold": [0, 1], "predicted": [0, 1] if i in right else [1, 0]}
            for i in range(200)
        ]

    a, b = system(range(120)), system(range(25, 133))  # 25 that only A has right, and 13 for B
    assert rebart.compare(a, b).pmr.p_value == pytest.approx(binomtest(25, 38).pvalue, abs=0.01)
    assert rebart.compare(a, a).tau.p_value == 1
    frame = rebart.compare(a, b, by_document=True)
    assert (frame["pmr_a"] > frame["pmr_b"]).sum() == 25


def test_python_loads_and_shuffles_as_the_command_does(cli):
    cli("prepare", "mine", "stories.txt")
    corpus = rebart.load_corpus("mine", "train")
    usual, seeded = (list(rebart.shuffle(corpus, seed)) for seed in (None, 1))
    assert usual == rows_of(cli("shuffle", "mine", "--split", "train"))
    assert seeded == rows_of(cli("shuffle", "mine", "--split", "train", "--seed", 1)) != usual
    assert [[row["sentences"][i] for i in row["gold"]] for row in seeded] == corpus["sentences"]
    [row] = rebart.shuffle([rebart.split_sentences(" ".join(corpus[0]["sentences"]))])
    assert row["gold"] == usual[0]["gold"]
