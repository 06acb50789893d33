import bz2
import gzip
import io
import json
import textwrap
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import sheet
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from rebart import UserError
from rebart.readers import streams
from rebart.readers.user_files import ReadOptions, read_documents, read_entries

INPUTS = Path(__file__).parents[1] / "data" / "inputs"  # model-written
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
SETTLED_BY = {
    "bars-in-cell.csv": ("--layout list", {"layout": "list"}),
    "document-a-row.tsv": ("--input-format text", {"kind": "text"}),
    "steps.json": ("--column", {"column": "recipeInstructions"}),
}
STORIES = [
    [
        "Dr. J. R. Núñez paid $3.50 for a café crème on Jan. 5, as she did on every working day.",
        'She said, "Stop, this one is cold."',
        "The well-meaning waiter brought another; it was colder still.",
    ],
    ["“Who is there?” asked Omar.", "Nobody answered, e.g. with a name.", "He locked the door!"],
]


def text(form=lambda story: "\n".join(story)):
    return "\n\n".join(map(form, STORIES)) + "\n"


def with_markers(mark):
    return text(lambda story: "\n".join(f"{mark.format(i + 1)} {s}" for i, s in enumerate(story)))


def labelled(story, mark="({}) "):
    return [mark.format(number) + sentence for number, sentence in zip("312", story, strict=True)]


def json_lines(row):
    return "".join(json.dumps(row(story), ensure_ascii=False) + "\n" for story in STORIES)


PROSE = [[" ".join(story)] for story in STORIES]
FILES = {
    "lines.txt": text(),
    "prose.txt": text(" ".join),
    "padded.txt": "\n \n" + text(lambda story: "\t" + " \n  ".join(story) + "\n \t"),
    **{f"wrapped{w}.txt": text(lambda s, w=w: textwrap.fill(" ".join(s), w)) for w in (40, 60, 72)},
    **{
        f"list{i}.txt": with_markers(m)
        for i, m in enumerate(["{}.", "{})", "({})", "-", "•\t", "*"])
    },
    "spaced_list.txt": with_markers("{}.").replace("\n", "\n\n"),
    "inline_list.txt": text(
        lambda s: " ".join(f"({c}) {x}" for c, x in zip("abc", s, strict=True))
    ),
    "wrapped_list.txt": text(lambda story: "\n".join(textwrap.fill(f"- {s}", 50) for s in story)),
    "sentences.jsonl": json_lines(lambda story: {"sentences": story}),
    "text.jsonl": json_lines(lambda story: {" Text": " ".join(story)}),
    "unnamed": json_lines(lambda story: story),
    "shuffled.jsonl": json_lines(lambda story: {"shuf_sents": story}),
    "authors.jsonl": json_lines(lambda s: {"shuf_sents": s[1:] + s[:1], "orig_sents": list("201")}),
    "array.json": json.dumps([{"sentences": story} for story in STORIES]),
    "indented.json": json.dumps({"documents": STORIES}, indent=2),
    "text.csv": sheet([["text"], *PROSE]),
    "unquoted.csv": "Text\n" + PROSE[1][0].join([sheet(PROSE[:1]), "\n"]),
    "titled.csv": sheet([["Story", ""], [], ["Year", " TEXT "], *(["1", *p] for p in PROSE)], ";"),
    "gaps.csv": sheet([["text", "", ""], ["", "", ""], PROSE[0], [], ["text", "", ""], PROSE[1]]),
    "cells.csv": sheet([["text"], *(["\n".join(story)] for story in STORIES)]),
    "numbered.csv": sheet(
        [
            ["Sentence 10", "sentence_1", "sentence2", "sentence3"],
            *([c, a, "", b] for a, b, c in STORIES),
        ]
    ),
    "numbered.tsv": sheet([["sentence1", "sentence2", "sentence3"], *STORIES], "\t"),
    "unicode_text.txt": sheet([["sentence1", "sentence2", "sentence3"], *STORIES], "\t"),
    "python_lists.csv": sheet([["sentences"], *([repr(story)] for story in STORIES)]),
    "numpy_lists.csv": sheet([["sentences"], *([str(np.array(story))] for story in STORIES)]),
    "json_lists.csv": sheet([["sentences"], *([json.dumps(story)] for story in STORIES)]),
    "labelled.jsonl": json_lines(lambda story: labelled(story, "Step {}: ")),
    "labelled.csv": sheet([["sentence1", "sentence2", "sentence3"], *map(labelled, STORIES)]),
    "labelled_rows.csv": sheet(
        [["story", "sentence"], *([i, s] for i in (0, 1) for s in labelled(STORIES[i]))]
    ),
    "labelled_eos.txt": text(lambda story: " <eos> ".join(labelled(story))),
    "eos.csv": sheet([["text"], *([" <eos> ".join(story)] for story in STORIES)]),
    "text_rows.csv": sheet([["doc_id", "text"], *([i, s] for i in (0, 1) for s in STORIES[i])]),
    "gold_text.jsonl": json_lines(lambda story: {"sentences": story[::-1], "gold": story}),
    "gold.csv": sheet(
        [
            ["sentence1", "sentence2", "sentence3", "gold 1", "gold 2", "gold 3"],
            *([b, c, a, 2, 0, 1] for a, b, c in STORIES),
        ]
    ),
    "columns.json": json.dumps({"id": [1, 2], "sentences": STORIES}),
    "long.json": json.dumps([{"id": i, "sentence": s} for i in (0, 1) for s in STORIES[i]]),
    "long.csv": sheet([["story", "sentence"], *([i, s] for i in (0, 1) for s in STORIES[i])]),
}
SAVINGS = {
    "plain": lambda content: content.encode(),
    "notepad": lambda content: content.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda content: content.replace("\n", "\r").encode(),
    "utf-16": lambda content: content.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big end first": lambda content: f"\ufeff{content}".encode("utf-16-be"),
    "windows-1252": lambda content: content.encode("cp1252"),
    "gzip": lambda content: gzip.compress(content.rstrip("\n").encode()),
}


def entries(content, name="file.txt", **flags):
    content = content.encode() if isinstance(content, str) else content
    source = streams.Input(name, io.BytesIO(content), len(content))
    return list(read_entries(source, ReadOptions(**flags)))


def read(content, name="file.txt", **flags):
    return [e.in_order if e.gold else e.units for e in entries(content, name, **flags)]


@pytest.mark.parametrize("name", EXPECTED)
def test_files_that_are_easy_to_misread(name):
    case, content = EXPECTED[name], (INPUTS / name).read_bytes()
    flags = {case["flags"][0].removeprefix("--"): case["flags"][1]} if "flags" in case else {}
    if case["documents"] is None or name in SETTLED_BY:
        with pytest.raises(UserError, match=SETTLED_BY.get(name, ["--column"])[0]):
            read(content, name, **flags)
    if name in SETTLED_BY:
        assert case["or_refusal"]
        flags |= SETTLED_BY[name][1]
    if case["documents"]:
        assert [entry.units for entry in entries(content, name, **flags)] == case["documents"]


@pytest.mark.parametrize("name", FILES)
def test_a_file_reads_alike_however_it_was_saved(name):
    found = {saving: read(save(FILES[name]), name) for saving, save in SAVINGS.items()}
    assert found == dict.fromkeys(SAVINGS, STORIES)


def test_a_folder_is_read_in_the_order_of_its_numbers_and_without_its_clutter(tmp_path):
    for name, story in zip(("2.txt", "10.txt"), STORIES, strict=True):
        (tmp_path / name).write_text("\n".join(story), encoding="utf-8")
    (tmp_path / ".DS_Store").write_bytes(bytes(99))
    found = [(entry.id, entry.units) for entry in read_documents(tmp_path, ReadOptions())]
    assert found == [("2.txt#1", STORIES[0]), ("10.txt#1", STORIES[1])]


@pytest.mark.parametrize(
    ("content", "units"),
    [
        ("peel the pears\nboil them\nserve", ["peel the pears", "boil them", "serve"]),
        ("Wow! It fell.\nShe ran.\nHe hid.", ["Wow! It fell.", "She ran.", "He hid."]),
        ("It fell. She ran.\nHe hid. We left.", ["It fell.", "She ran.", "He hid.", "We left."]),
        ("A. Lee came.\nT. Kim left.", ["A. Lee came.", "T. Kim left."]),
        ("3: We won.\n4: We lost.", ["3: We won.", "4: We lost."]),
        ("it fell . dr. lee ran. he hid !", ["it fell .", "dr. lee ran.", "he hid !"]),
        ("It writes <eos> and stops. We wait.", ["It writes <eos> and stops.", "We wait."]),
        ("Add a title, text, and a photo\nSave it", ["Add a title, text, and a photo", "Save it"]),
        ("Story\nIt fell.\nShe ran, and hid.", ["Story", "It fell.", "She ran, and hid."]),
        ("Steps\n1. Peel. Cut.\n2. Boil.", ["Steps", "Peel. Cut.", "Boil."]),
        ("[male] ran.\n[female] hid.", ["[male] ran.", "[female] hid."]),
    ],
)
def test_lines_that_are_not_what_they_might_seem(content, units):
    assert read(content) == [units]


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\r\n \r\n\r\n"])
def test_paragraphs(gap):
    expected = [paragraph for [paragraph] in PROSE]
    assert read(gap.join(expected), unit="paragraph") == [expected]
    if gap != "\n":
        assert read(gap.join(textwrap.fill(p, 40) for p in expected), unit="paragraph") == [
            expected
        ]


DOUBT = "That evening the whole family went to see\nMaria.\nThey stayed late."
INITIALS = "A. Lee came.\nB. Kim left."


@pytest.mark.parametrize(
    ("name", "content", "flag", "flags", "units"),
    [
        ("a.txt", DOUBT, "--layout", {"layout": "lines"}, DOUBT.split("\n")),
        ("a.txt", DOUBT, "--layout", {"layout": "prose"}, DOUBT.replace("\n", " ", 1).split("\n")),
        (
            "a.txt",
            "Up.\n\nOn.\n\nIn.",
            "--unit paragraph",
            {"unit": "paragraph"},
            ["Up.", "On.", "In."],
        ),
        (
            "a.csv",
            "body,n\nUp we go. It is far.,1",
            "--column",
            {"column": "Body"},
            ["Up we go.", "It is far."],
        ),
        ("a.csv", "text,abstract\nUp.,On.", "--column", {"column": "abstract"}, ["On."]),
        ("a.csv", "text,sentence1\nUp.,On.", "--column", {"column": "sentence"}, ["On."]),
        ("a.csv", "Up.\nOn.", "--input-format text", {"kind": "text"}, ["Up.", "On."]),
        ("a.json", '{"lines": ["a", "b"]}', "--column", {"column": "lines"}, ["a", "b"]),
        ("a.txt", "Up.".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, ["Up."]),
        ("a.txt", INITIALS, "--layout lines", {"layout": "lines"}, INITIALS.split("\n")),
        ("a.txt", INITIALS, "--layout list", {"layout": "list"}, ["Lee came.", "Kim left."]),
        (
            "a.txt",
            "1. Up.\n2. On.\n4. In.",
            "--layout list",
            {"layout": "list"},
            ["Up.", "On.", "In."],
        ),
        (
            "a.txt",
            "1. We go. We run.\n\n2. We sit. We eat.",
            "--layout list",
            {"layout": "list"},
            ["We go. We run.", "We sit. We eat."],
        ),
        (
            "a.txt",
            "Add sound, text\nSave, close",
            "--input-format text",
            {"kind": "text"},
            ["Add sound, text", "Save, close"],
        ),
        ("a.txt", "Tales\nid\ttext\n1\tUp.", "--input-format table", {"kind": "table"}, ["Up."]),
        (
            "a.txt",
            "id,text\n1,Up, on.",
            "--input-format text",
            {"kind": "text"},
            ["id,text", "1,Up, on."],
        ),
        (
            "a.csv",
            "who,sentence\nA,Up.\nA,On.\nB,In.",
            "--layout lines",
            {"layout": "lines"},
            ["Up.", "On.", "In."],
        ),
        (
            "a.csv",
            "story_id,text\n7,Up. On.\n7,In. By.",
            "--layout lines",
            {"layout": "lines"},
            ["Up. On.", "In. By."],
        ),
        ("a.txt", "Up | On. In", "--layout list", {"layout": "list"}, ["Up", "On. In"]),
        (
            "a.txt",
            "Up.\n\nOn. In.\n\nBy.\n\nTo.",
            "--unit paragraph",
            {"unit": "paragraph"},
            ["Up.", "On. In.", "By.", "To."],
        ),
        ("a.txt", "Ѓ.\nЏ.".encode("cp1251"), "--encoding", {"encoding": "cp1251"}, ["Ѓ.", "Џ."]),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(name, content, flag, flags, units):
    with pytest.raises(UserError, match=flag):
        read(content, name)
    assert read(content, name, **flags) == [units]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.jsonl", '["a"]\n\n["b"\n["c"]', 3),
        ("a.jsonl", '{"text": "a"\n{"text": "b"}', 1),
        ("a.jsonl", '["a"]\n{"sentences": ["a", 2]}', 2),
        ("a.jsonl", '["a"]\n["\\ud800"]', 2),
        ("a.jsonl", '{"shuf_sents": ["a", "b"], "orig_sents": ["1", "1"]}', 1),
        ("a.jsonl", "[" * 100_000, 1),
        ("a.json", '[\n["a"],\n["b" "c"]\n]', 3),
        ("a.csv", 'id,text\n1,"Up.\nOn."\n2,Up, and on.', 4),
        ("a.csv", 'id,text\n1,Up.\n2,"On.\n3,In.', 3),
        ("a.csv", "id,sentence\n1,Up.\n2,On.\n1,In.\n2,By.", 4),
        ("a.csv", "text,Text\nUp.,On.", 1),
        ("a.txt", "Café.\n".encode() + "Thé.".encode("cp1252"), 2),
        ("a.txt", "Up.\n" * 2000 + "O\0n.", 2001),
        ("a.txt", "Up.\n" + "n" * 1_000_001, 2),
        ("a.txt", "Up.\nOn.\n\n" + "On and on.\n" * 100_001, 4),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_line_is_named(name, content, line):
    with pytest.raises(UserError, match=rf"^{name}, line {line}\b"):
        read(content, name)


@pytest.mark.parametrize(
    "head",
    [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"PK\x03\x04\x14\0", b"%PDF-1.7\n%\x81\x8d", bytes(64)],
)
def test_a_binary_file_is_refused(head):
    with pytest.raises(UserError, match="binary"):
        read(head + b"and so on")


@pytest.mark.parametrize("name", ["a.rtf", "a.PDF", "a.docx"])
def test_a_word_processors_file_is_refused_even_if_it_is_ascii(name):
    with pytest.raises(UserError, match="save it as text"):
        read("{\\rtf1 Up. On.}", name)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff"), min_size=1))
def test_utf_8_is_never_taken_for_another_encoding(line):
    source = streams.Input("a.txt", io.BytesIO(f" {line}".encode()), 0)
    assert list(streams.read_lines(source)) == [(1, f" {line}")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("lead", range(4))
def test_the_sample_may_end_inside_a_character(monkeypatch, encoding, lead):
    monkeypatch.setattr(streams, "SAMPLE_BYTES", 64)
    line = "a" * lead + "é€😀 " * 20
    assert read(line.encode(encoding), layout="lines") == [[line.strip()]]


def test_a_file_cannot_unpack_without_end(monkeypatch):
    monkeypatch.setattr(streams, "UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="unpacks to over"):
        read(gzip.compress(b"\n" * 10**7))


CELLS = st.text(
    st.characters(codec="utf-8", exclude_categories=["Cc", "Cf"]) | st.sampled_from('",;\n\t'),
    min_size=1,
)
DOCUMENTS = st.lists(
    st.lists(CELLS.map(str.strip).filter(bool), min_size=2, max_size=4), min_size=1
)


@given(DOCUMENTS, st.sampled_from(",;\t|"), st.sampled_from(["plain", "notepad", "utf-16", "gzip"]))
def test_any_table_comes_back_as_it_was_written(documents, delimiter, saving):
    content = sheet([[f"sentence{i}" for i in range(1, 5)], *documents], delimiter)
    assert read(SAVINGS[saving](content), "a.csv", layout="prose") == documents


@given(
    st.lists(st.lists(st.text(), min_size=2), min_size=1), st.sampled_from([None, 1]), st.booleans()
)
def test_any_json_comes_back_as_it_was_written(documents, indent, escaped):
    rows = (json.dumps({"sentences": d}, indent=indent, ensure_ascii=escaped) for d in documents)
    assert read("\n".join(rows), "a.json", layout="prose") == documents


LABELS = ["", "", "1. ", "2. ", "3. ", "476: ", "A. ", "B. ", "C. ", "(i) ", "(ii) ", "- ", "+ "]
LABELS += ["Step 1: ", "Step 2: ", "P: ", "Q: "]
WORDS = [
    *'AB .!?,;"“”(\t你。\u200b',
    "Dr. ",
    "Word ",
    "text",
    "x3.5",
    "so) ",
    "don't ",
    "well-",
    "```",
]
LINES = st.tuples(
    st.sampled_from(LABELS),
    st.lists(st.sampled_from(WORDS + LABELS), max_size=8).map("".join),
    st.sampled_from(["\n", "\n", ".\n", "\n\n"]),
).map("".join)


@settings(max_examples=600)
@given(
    st.lists(LINES, max_size=6).map("".join),
    st.sampled_from(["auto", "list", "lines", "prose"]),
    st.sampled_from(["sentence", "paragraph"]),
)
def test_every_character_comes_back_in_one_unit_or_label(content, layout, unit):
    try:
        found = entries(content, layout=layout, unit=unit)
    except UserError:
        reject()
    pieces = (
        label + text
        for entry in found
        for label, text in zip(entry.labels or [""] * len(entry.units), entry.units, strict=True)
    )
    assert "".join("".join(pieces).split()) == "".join(content.split())


@given(
    st.sampled_from(
        [("1", "2", "3", "4"), tuple("ABCD"), tuple("pqrs"), ("i", "ii", "iii", "iv")]
    ).flatmap(st.permutations),
    st.sampled_from(["{}.", "{})", "({})", "[{}]"]),
    st.sampled_from(["\n", "\n\n", " "]),
)
def test_a_series_of_labels_in_any_order_is_kept_from_the_text(counters, style, gap):
    labels, units = list(map(style.format, counters)), ["We go.", "We run.", "We sit.", "We eat."]
    [entry] = entries(gap.join(map(" ".join, zip(labels, units, strict=True))))
    assert (entry.labels, entry.units) == (labels, units)


@given(
    st.sampled_from(sorted(FILES)), st.integers(0, 400), st.integers(0, 9), st.binary(max_size=4)
)
def test_a_damaged_file_is_read_or_refused_and_never_a_crash(name, at, cut, noise):
    content = FILES[name].encode()
    try:
        found = read(content[:at] + noise + content[at + cut :], name)
    except UserError as error:
        found = [[str(error)]]
        assert name in found[0][0]
    assert all(isinstance(unit, str) for units in found for unit in units)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_packed_input_is_refused_before_its_first_line_is_read(monkeypatch, pack):
    monkeypatch.setattr(streams, "UNPACKED_BYTES", 100_000)
    source = streams.Input("standard input", io.BytesIO(pack(b"\n" * 10**6)), 0)
    with pytest.raises(UserError, match="over"):
        next(streams.read_lines(source))


@pytest.mark.parametrize("width", range(35, 80))
def test_no_wrapping_cuts_a_sentence_in_silence(width):
    story = [
        "That evening the whole family went to see Dr. Lee.",
        "They stayed until Mrs. Kim came.",
    ]
    wrapped = textwrap.fill(" ".join(story), width)
    assert read(wrapped, layout="prose") == [story]
    with suppress(UserError):
        assert read(wrapped) == [story]


SHUFFLED = ["It tore.", "Ada built a kite.", "The wind took it up."]


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.csv", (INPUTS / "with-answers.csv").read_text(), "answer"),
        ("a.json", json.dumps({"sentences": SHUFFLED, "order": [1, 2, 0]}), "order"),
        ("a.json", json.dumps({"sentences": SHUFFLED, "label": "2 3 1"}), "label"),
        ("a.json", json.dumps({"sentences": SHUFFLED, "key": "B-C-A"}), "key"),
        ("a.json", json.dumps({"sentences": SHUFFLED, "target": sorted(SHUFFLED)}), "target"),
        ("a.csv", sheet([["text", "gold"], [" ".join(SHUFFLED), "2 3 1"]]), "gold"),
        (
            "a.csv",
            sheet([["sentence", "position"], *zip(SHUFFLED, "312", strict=True)]),
            "position",
        ),
        (
            "a.json",
            json.dumps(
                {"sentences": SHUFFLED, "order": [0, 1, 2], "confidence": 0.5, "gold": [1, 2, 0]}
            ),
            "gold",
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_sentences_beside_an_order_can_be_ordered_but_are_not_taken_for_true(name, content, column):
    entry = entries(content, name)[0]
    assert entry.units == SHUFFLED
    with pytest.raises(UserError, match=f"`{column}` holds an order"):
        _ = entry.in_order


@pytest.mark.parametrize(
    "others",
    [
        [{"shuffle": [2, 0, 1]}],
        [{"shuffled_sentences": SHUFFLED[::-1]}],
        [{"order": [1, 2, 0], "confidence": 0.5}],
        [{"positions": [1, 2, 3], "country": "US", "version": "1.0"}],
        [{"ratings": [2, 1, 3]}, {"ratings": [3, 3, 1]}],
    ],
    ids=str,
)
def test_other_fields_raise_no_doubt_about_the_order(others):
    found = entries(json.dumps([{"sentences": SHUFFLED} | fields for fields in others]), "a.json")
    assert [entry.in_order for entry in found] == [SHUFFLED] * len(others)
