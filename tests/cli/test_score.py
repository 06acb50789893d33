import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rebart
from rebart.resources import project_root

LINES = '{"gold": [1, 0], "predicted": [1, 0]}\n\n{"gold": [2, 0, 1], "predicted": [2, 2]}\n'


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.replace("\n", "\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode(), mtime=0),
    ],
    ids=["plain", "windows", "utf-16", "gzip"],
)
def test_json_output(cli, tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    scores = json.loads(cli("score", tmp_path / "file", "--json").out)
    assert scores.pop("intervals")["pmr"] == {"low": 0, "high": 1}
    assert scores == {
        "documents": 2,
        "acc": 1,
        "acc_pooled": 1,
        "pmr": 0.5,
        "tau": 1,
        "invalid": 0.5,
    }


def test_plain_output_has_intervals(cli, tmp_path):
    (tmp_path / "file").write_text(LINES.replace("predicted", "constrained"))
    lines = cli("score", tmp_path / "file", "--field", "constrained").out.splitlines()
    assert ["pmr", "0.5000", "0.0000", "to", "1.0000"] in map(str.split, lines)


@pytest.mark.parametrize(
    "line",
    [
        "{",
        "[1]",
        '{"gold": [0]}',
        '{"gold": [1], "predicted": [1]}',
        '{"gold": [0], "predicted": 0}',
    ],
)
def test_a_bad_line_is_named(refused, tmp_path, line):
    (tmp_path / "file").write_text(LINES + line)
    assert f"{tmp_path / 'file'}, line 4" in refused("score", tmp_path / "file")


@pytest.mark.parametrize("content", [None, b"", b"\x89PNG\r\n\x1a\n\0", b"\x1f\x8b\x08"])
def test_a_bad_file_is_named(refused, tmp_path, content):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    assert str(tmp_path / "file") in refused("score", tmp_path / "file")


@pytest.mark.parametrize(
    "content",
    [
        '{"input": "", "gold": "<S2> <S0> <S1> <eos>", "predictions": ["<s> <S2><S1> <S0></s>"]}',
        '{"gold": "2 0 1 <eos>", "predictions": ["2 1 0", "0 1 2"]}',
        '[\n{"Gold": ["2", "0", "1"],\n"order": [2, 1, 0]}\n]',
        'Run 7\n\nid;GOLD;Predicted\n1;2 0 1;"[2, 1, 0]"\n;;\n',
    ],
)
def test_other_spellings_of_an_order(cli, tmp_path, content):
    (tmp_path / "file").write_text(content)
    scores = json.loads(cli("score", tmp_path, "--json").out)
    assert (scores["acc"], scores["tau"], scores["invalid"]) == pytest.approx((1 / 3, 1 / 3, 0))


@pytest.mark.parametrize("predictions", [[], [""], ["1 pear 0"]])
def test_an_output_of_the_authors_that_is_no_order_is_invalid(cli, tmp_path, predictions):
    rows = [{"gold": "1 0", "predictions": each} for each in (predictions, ["1 0"])]
    (tmp_path / "file").write_text(json.dumps(rows))
    assert json.loads(cli("score", tmp_path / "file", "--json").out)["invalid"] == 0.5


@pytest.mark.parametrize(
    "printed",
    [
        str((2, 0, 1)),
        str(np.array([2.0, 0, 1])),
        str(list(np.array([2, 0, 1]))),
        repr(np.array([2, 0, 1], dtype=np.int16)),
        "tensor([2, 0, 1], device='cuda:0')",
        "2.000000000000000000e+00 0.0 1",
        [2.0, 0.0, 1.0],
    ],
    ids=str,
)
def test_what_python_and_numpy_print_is_read(cli, tmp_path, printed):
    (tmp_path / "file").write_text(json.dumps({"gold": [2, 0, 1], "predicted": printed}))
    assert json.loads(cli("score", tmp_path / "file", "--json").out)["pmr"] == 1


@pytest.mark.parametrize(
    ("predicted", "cause"),
    [
        ("", "they are empty"),
        ("3 1 2", "--count-from 1"),
        (["He left.", "It rained.", "He came."], "they hold words"),
        ("0.9 0.1 0.5", "they hold words"),
        ("2 0", "one begins [2, 0], for the places 0 to 2"),
        ("1 1 2 2", "one begins [1, 1, 2, 2]"),
    ],
)
def test_a_file_with_no_valid_order_is_refused(refused, tmp_path, predicted, cause):
    (tmp_path / "file").write_text(json.dumps({"gold": [2, 0, 1], "predicted": predicted}))
    assert cause in refused("score", tmp_path / "file")


def test_a_folder_gets_a_row_for_each_file(cli, tmp_path):
    (tmp_path / "test.csv").write_text("gold,predicted\n1 0,1 0\n")
    (tmp_path / "validation.csv").write_text("gold,predicted\n1 0,0 1\n0 1,1 0\n")
    rows = map(json.loads, cli("score", tmp_path, "--json").out.splitlines())
    found = [(row["file"], row["documents"], row["tau"]) for row in rows]
    assert found == [("test.csv", 1, 1), ("validation.csv", 2, -1)]
    lines = cli("score", tmp_path).out.splitlines()[1:]
    assert [line.split()[:3] for line in lines] == [
        ["test.csv", "1", "1.0000"],
        ["validation.csv", "2", "0.0000"],
    ]


def test_a_records_folder_is_scored_past_a_file_with_no_valid_order(cli):
    done = cli("score", project_root() / "results/cpu/budget-marker-600", "--json")
    rows = {row["file"]: row for row in map(json.loads, done.out.splitlines())}
    early = rows["predictions/rocstories.validation.at10.jsonl.gz"]
    assert (done.status, len(rows)) == (0, 7)
    assert (early["documents"], early["pmr"], early["invalid"]) == (200, 0, 1)


def test_a_folders_file_with_no_valid_order_gets_its_row_and_the_cause(cli, tmp_path):
    (tmp_path / "a.csv").write_text("gold,predicted\n1 0,1 1\n")
    done = cli("score", tmp_path, "--json")
    assert json.loads(done.out)["invalid"] == 1
    assert "a.csv has no prediction that is a valid order" in done.err


def test_a_files_name_cannot_command_the_terminal(cli, tmp_path):
    (tmp_path / "a\x1b[2J.csv").write_text("gold,predicted\n1 0,1 1\n")
    done = cli("score", tmp_path)
    assert "\x1b" not in done.out + done.err
    assert r"a\u001b[2J.csv" in done.out


def joined(folder, *files):
    """As `cat` joins files, each a list of true orders that are numbered from 0."""
    rows = (
        {"id": number, "gold": gold, "predicted": gold}
        for golds in files
        for number, gold in enumerate(golds)
    )
    (folder / "joined").write_text("\n".join(map(json.dumps, rows)))
    return folder / "joined"


A, B = [[0, 2, 1], [1, 0], [2, 0, 1]], [[2, 1, 0], [1, 0], [1, 0, 2]]  # one shuffle is in both


def test_files_that_number_other_documents_alike_can_be_pooled(cli, tmp_path):
    assert json.loads(cli("score", joined(tmp_path, A, B), "--json").out)["documents"] == 6


@pytest.mark.parametrize(
    ("files", "line"), [((A, A), 4), ((A, A[:1]), 4), ((A, B, A), 7), ((A, B, B), 7)]
)
def test_a_document_is_not_counted_twice(refused, tmp_path, files, line):
    assert f"line {line} repeats the id '0'" in refused("score", joined(tmp_path, *files))


def test_their_sentences_tell_documents_of_one_id_and_one_shuffle_apart(cli, tmp_path):
    rows = [{"id": 1, "gold": [1, 0], "predicted": [1, 0], "sentences": [s, "Z."]} for s in "AB"]
    (tmp_path / "file").write_text(json.dumps(rows))
    assert json.loads(cli("score", tmp_path / "file", "--json").out)["documents"] == 2


KNOCKS = ["Tap tap.", "Who is it?", "Tap tap."]


@pytest.mark.parametrize(
    ("fields", "pmr"),
    [
        ({"predicted": [0, 1, 2], "sentences": KNOCKS}, 1),
        ({"order": [0, 1, 2], "shuffled": KNOCKS}, 1),
        ({"predicted": [0, 1, 2]}, 0),
        # These sentences are the result. Taken for the input, they would make it right.
        ({"order": [1, 2, 0], "sentences": ["Who is it?", "Tap tap.", "Tap tap."]}, 0),
    ],
)
def test_swapping_identical_sentences_is_no_error(cli, tmp_path, fields, pmr):
    (tmp_path / "file").write_text(json.dumps({"gold": [2, 1, 0]} | fields))
    assert json.loads(cli("score", tmp_path / "file", "--json").out)["pmr"] == pmr


ANSWERS = Path(__file__).parents[1] / "data" / "predictions"  # model-written
EXPECTED = json.loads((ANSWERS / "expected.json").read_text())


@pytest.mark.parametrize(("name", "expected"), EXPECTED.items())
def test_answers_as_other_systems_write_them(cli, refused, name, expected):
    command = ["score", ANSWERS / name, "--json", *expected.get("flags", ())]
    if "refusal_names" in expected:
        assert expected["refusal_names"] in refused(*command).replace(name, "")
    else:
        scores = json.loads(cli(*command).out)
        assert (scores["pmr"], scores["invalid"]) == (expected["pmr"], expected["invalid"])


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [
        ("Sentence 2, then Sentence 0, and then sentence 1.", True),
        ("1. Sentence 2\n2. Sentence 0\n3. Sentence 1", True),
        ('```json\n{"order": [\n  2,\n  0,\n  1\n]}\n```', True),
        ("It is S2 → S0 → S1 (confidence 0.9, of 3 sentences)", True),
        ("I would put 1 before 0\n2-0-1", True),
        ("Not 2, 0, 1 but 2, 1, 0", False),
        ("[2, -1, 0, 1]", False),
        ("2.5, 0, 1", False),
        ("Places " + "1 " * 100_000, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_answers_last_list_counts(answer, is_right):
    rows = [{"gold": [2, 0, 1], "predicted": each} for each in (answer, [2, 0, 1])]
    assert rebart.score(rows, by_document=True)["pmr"][0] == is_right


def test_python_reads_what_the_command_does(cli, tmp_path):
    frame = pd.DataFrame(
        {"id": [*"abc"], "gold": [[1, 0]] * 3, "predicted": [[1, 0], [0, 1], None]}
    )
    frame.to_parquet(tmp_path / "a.parquet")
    printed = json.loads(cli("score", tmp_path / "a.parquet", "--json").out)
    assert (printed["pmr"], printed["invalid"]) == (1 / 3, 1 / 3)
    read_back = pd.read_parquet(tmp_path / "a.parquet")
    for given in (frame, read_back, tmp_path / "a.parquet", frame.to_dict("records")):
        assert vars(rebart.score(given)).items() <= printed.items()
    by_document = rebart.score(frame, by_document=True)
    assert by_document[["id", "pmr", "invalid"]].values.tolist() == [
        ["a", 1, 0],
        ["b", 0, 0],
        ["c", 0, 1],
    ]


def test_pythons_errors_name_arguments_and_no_flags():
    for call in (rebart.score, lambda file: rebart.compare(file, file)):
        with pytest.raises(rebart.UserError, match="count_from=1") as raised:
            call(ANSWERS / "mostly-from-one.jsonl")
        assert " --" not in str(raised.value)
    assert rebart.score(ANSWERS / "mostly-from-one.jsonl", count_from=0).pmr == 1 / 6
    assert rebart.score([[1, 0]], [[2, 1]], count_from=1).pmr == 1
