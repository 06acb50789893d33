import gzip
import io
import json
import re

import pytest
from datasets import Dataset
from helpers import NEURIPS, nseg, sheet, story, tarred, zipped
from hypothesis import given
from hypothesis import strategies as st

from rebart.corpora import preparation
from rebart.corpora.preparation import prepare
from rebart.corpora.splits import documents, fingerprint, load_splits
from rebart.corpora.wikipedia import category
from rebart.documents import shuffle
from rebart.method.recipe import Recipe
from rebart.method.sampler import puzzles_for
from rebart.readers import streams


def award(number):
    words = " ".join(story(number)).replace(" ends", "      \n          ends")
    return f"Title       : Pears\nAbstract    :\n      \n     {words}\n"


def authors(*numbers):
    rows = (
        {"shuf_sents": [*story(n)[1:], story(n)[0]], "orig_sents": list("40123")} for n in numbers
    )
    return "\n".join(map(json.dumps, rows))


def sind(*numbers):
    lines = [
        [{"story_id": n, "worker_arranged_photo_order": i, "original_text": s, "text": "[male] ."}]
        for n in numbers
        for i, s in enumerate(story(n))
    ]
    return json.dumps({"annotations": lines[::-1]}).replace(" ends", "  ends")


def split_stories(corpus):
    numbers = {"train": [0, 1], "validation": [2], "test": [3, 4]}
    case = str.lower if corpus == "sind" else str
    return {split: [list(map(case, story(n))) for n in numbers[split]] for split in numbers}


SIND = {
    f"sis/{split}.story-in-sequence.json": sind(*numbers)
    for split, numbers in [("train", [0, 1]), ("val", [2]), ("test", [3, 4])]
}
AUTHORS = {"train.jsonl": authors(0, 1), "dev.jsonl": authors(2), "test.jsonl": authors(3, 4)}
AWARDS = {
    "Part1.zip": zipped(
        {f"awards_1999/awd_1999_00/a990000{n}.txt": award(n) for n in (0, 1)}
        | {"a9000009.txt": "Abstract    :\n  Not Available\n"}
    ),
    "Part2.zip": zipped(
        {
            "a0000002.txt": award(2),
            "a0100003.txt": award(3),
            "a0300004.txt": award(4),
            "index.html": "",
        }
    ),
}
ROC_HEADER = ["storyid", "storytitle", *(f"sentence{i + 1}" for i in range(5))]


@pytest.fixture
def prepared(cli, tmp_path):
    def call(corpus, name, content, *flags):
        (tmp_path / name).write_bytes(content if type(content) is bytes else content.encode())
        return cli("prepare", corpus, tmp_path / name, "--data", tmp_path / "data", *flags)

    return call


def texts(corpus, tmp_path):
    splits = load_splits(corpus, tmp_path / "data")
    return {name: sorted(list(d.sentences) for d in documents(s)) for name, s in splits.items()}


@pytest.mark.parametrize(
    ("corpus", "name", "content"),
    [
        ("neurips", "nips.zip", zipped(NEURIPS | {"__MACOSX/test.lower": "\0"})),
        ("sind", "SIS-with-labels.tar.gz", tarred(SIND)),
        ("nsf", "nsf.zip", zipped(AWARDS)),
        ("nsf", "nsf.tgz", tarred(AWARDS)),
        ("aan", "theirs.zip", zipped(AUTHORS)),
        (
            "aan",
            "renamed.zip",
            zipped({f"processed/{n.replace('dev', 'valid')}": t for n, t in AUTHORS.items()}),
        ),
        (
            "arxiv",
            "all.tar.gz",
            tarred(
                {
                    f"data/{c}/{n}": t if c != "roc" else ""
                    for c in ("arxiv-abs", "roc")
                    for n, t in AUTHORS.items()
                }
            ),
        ),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_a_download_with_splits_keeps_them(prepared, tmp_path, corpus, name, content):
    assert prepared(corpus, name, content).status == 0
    assert texts(corpus, tmp_path) == split_stories(corpus)


@pytest.mark.parametrize(
    ("corpus", "name", "content", "sizes"),
    [
        (
            "aan",
            "acl.txt",
            "".join(f"Title\n{' '.join(story(n))}\n\n" for n in range(50)),
            (35, 4, 11),
        ),
        (
            "arxiv",
            "archive.zip",
            zipped(
                {
                    "snapshot.json": "\n".join(
                        json.dumps(
                            {
                                "id": ["hep-th/9901", "1605.1", "1606.1"][n // 25],
                                "abstract": "  " + "\n".join(story(n)).replace(" ends", "\nends"),
                            }
                        )
                        for n in range(60)
                    )
                }
            ),
            (40, 5, 5),
        ),
        (
            "rocstories",
            "both.zip",
            zipped(
                {
                    f"{y}.csv": "\ufeff" + sheet([ROC_HEADER, *([n, "T", *story(n)] for n in ns)])
                    for y, ns in [(2016, range(30)), (2017, range(25, 50))]
                }
            ),
            (40, 5, 5),
        ),
        (
            "movie_plots",
            "plots.csv",
            sheet([["Title", "Plot"], *(["T", "[1]\r\n".join(story(n))] for n in range(50))]),
            (40, 5, 5),
        ),
    ],
    ids=lambda value: value[:11] if type(value) is str else "",
)
def test_a_download_without_splits_is_split_by_lot(
    prepared, tmp_path, corpus, name, content, sizes
):
    assert prepared(corpus, name, content).status == 0
    found = texts(corpus, tmp_path)
    assert tuple(len(found[split]) for split in ("train", "validation", "test")) == sizes
    assert sorted(d for split in found.values() for d in split) == sorted(map(story, range(50)))


@pytest.mark.parametrize("copy", ["{}.idx", "{}.bak", "{}~", "unpacked/{}"])
@pytest.mark.parametrize(
    ("corpus", "files"),
    [
        ("neurips", NEURIPS),
        ("sind", SIND),
        (
            "nsf",
            {f"a{y}0000{n}.txt": award(n) for n, y in enumerate(["99", "99", "00", "01", "02"])},
        ),
    ],
    ids=["neurips", "sind", "nsf"],
)
def test_a_stray_copy_of_a_file_adds_no_document(prepared, tmp_path, corpus, files, copy):
    is_same = copy.startswith("unpacked")
    strays = {copy.format(n): t if is_same else t.replace("ends", "x") for n, t in files.items()}
    assert prepared(corpus, "all.zip", zipped(files | strays)).status == 0
    assert texts(corpus, tmp_path) == split_stories(corpus)


def test_lower_cased_and_tokenised_abstracts_are_cut_into_sentences(prepared, tmp_path):
    stories = [[s.lower().replace(".", " .") for s in story(n)] for n in range(50)]
    prepared("aan", "acl.txt", "".join(f"title\n{' '.join(s)}\n\n" for s in stories))
    assert sorted(d for split in texts("aan", tmp_path).values() for d in split) == sorted(stories)


def test_the_report_has_the_published_counts_and_the_reasons(prepared):
    lines = prepared("neurips", "nips.zip", zipped(NEURIPS)).out.splitlines()
    assert lines[2].split()[:3] == ["train", "2", "2,400"]
    assert lines[2].endswith("not the book's")
    assert set(lines[5:]) == {
        "dropped 1: a repeat",
        "dropped 1: in train, and in validation too",
        "dropped 1: in train, and in test too",
    }


def test_the_authors_shuffles_are_kept_in_tests_and_in_training(prepared, tmp_path):
    prepared("neurips", "theirs.zip", zipped(AUTHORS))
    corpus, theirs = load_splits("neurips", tmp_path / "data"), (4, 0, 1, 2, 3)
    assert {shuffle(document).gold for document in documents(corpus["test"])} == {theirs}
    for anew in (False, True):
        puzzles = puzzles_for([0, 1, 2, 3], corpus["train"], Recipe(backbone="", reshuffle=anew))
        assert ({puzzle.gold for puzzle in puzzles} == {theirs}) != anew
    prepared("neurips", "nips.zip", zipped(NEURIPS), "--replace")
    other = load_splits("neurips", tmp_path / "data")["validation"]
    assert other["sentences"][0] == corpus["validation"]["sentences"][0]
    assert fingerprint(other) != fingerprint(corpus["validation"])


def test_a_corpus_keeps_its_labels(prepared, cli, tmp_path):
    prepared(
        "aan",
        "theirs.zip",
        zipped({n: re.sub(r"(Step \d)", r"\1:", t) for n, t in AUTHORS.items()}),
    )
    first = json.loads(cli("shuffle", "aan", "--data", tmp_path / "data").out.splitlines()[0])
    assert first["sentences"][-1] == "Step 0: of story 3 ends here."


@given(st.lists(st.lists(st.integers(0, 9), max_size=8), min_size=3, max_size=3))
def test_no_text_is_in_two_splits_and_every_one_is_counted(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("case")
    for own, (name, numbers) in enumerate(zip(NEURIPS, drawn, strict=True), start=10):
        (folder / name).write_text(nseg(own, *numbers))
    [tally] = prepare("neurips", str(folder), folder / ".data").values()
    files = (folder / ".data" / "neurips").iterdir()
    splits = [
        {json.loads(row)["sentences"][0] for row in gzip.decompress(f.read_bytes()).splitlines()}
        for f in files
    ]
    assert sum(map(len, splits)) == len(set().union(*splits)) == 3 + len(set().union(*drawn))
    assert tally.kept.total() + tally.dropped.total() == 3 + sum(map(len, drawn))
    assert tally.kept["test"] == 1 + len(drawn[2])


OPENINGS = {
    "Pears is a 1999 American comedy film directed by nobody.": "wikipedia_film",
    "Ada Pear (born 3 May 1950) is a Welsh film director.": "wikipedia_people",
    "Ada Pear (1850–1920) was an engineer from a small town.": "wikipedia_people",
    "Pearton is a small village in the north.": "wikipedia_cities",
    "The Pear Prize is a film award.": None,
    "Pear Hall is a building in the town of Pearton.": None,
}


def test_categories_follow_from_the_first_sentence():
    assert {opening: category(opening) for opening in OPENINGS} == OPENINGS


@pytest.mark.parametrize("name", ["wiki_00", "lines.json", "train.parquet", "en [*].parquet"])
def test_wikipedia(prepared, tmp_path, name):
    openings = [*OPENINGS] * 20
    rows = [
        {"id": str(n), "text": f"{opening}\nHistory\n" + " ".join(story(n, 14 if n else 3))}
        for n, opening in enumerate(openings)
    ]
    content = io.BytesIO()
    if name == "wiki_00":
        docs = (f'<doc id="{r["id"]}" title="Up!">\nUp!\n\n{r["text"]}\n</doc>\n' for r in rows)
        content.write("".join(docs).encode())
    else:
        getattr(Dataset.from_list(rows), f"to_{name.split('.')[1]}")(content)
    assert "dropped 1: fewer than 15" in prepared("wikipedia", name, content.getvalue()).out
    film, people = (texts(f"wikipedia_{kind}", tmp_path) for kind in ("film", "people"))
    assert (len(film["train"] + film["test"]), len(people["train"] + people["test"])) == (19, 40)
    assert {(d[0], len(d)) for d in film["train"]} == {(openings[0], 15)}
    assert all(d in texts("wikipedia_any", tmp_path)["test"] for d in film["test"])


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_writes_nothing_of_its_own(prepared, tmp_path, pack):
    strays = {"../stray.lower": "x", str(tmp_path / "stray"): "x", "a/../../stray": "x"}
    name = "nips.zip" if pack is zipped else "nips.tgz"
    assert prepared("neurips", name, pack(NEURIPS | strays)).status == 0
    assert not [*tmp_path.parent.rglob("stray*")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.zip", zipped(NEURIPS)[:-30], "download it again"),
        ("cut.tgz", tarred(NEURIPS)[:-90], "again"),
        ("other.zip", zipped({"readme.md": "Pears"}), "holds no file of neurips"),
        ("part.zip", zipped({"train.lower": nseg(1)}), "no validation or test document"),
        ("bomb.zip", zipped({"train.lower": " " * 10**6}), "unpacks to over"),
        ("bomb.tgz", tarred({"train.lower": " " * 10**6}), "unpacks to over"),
        ("deep.zip", zipped({"a.zip": zipped({"b.zip": zipped(NEURIPS)})}), "too deep"),
        ("bad.zip", zipped(AUTHORS | {"test.jsonl": authors(3) + "\n{"}), "test.jsonl, line 2"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_a_bad_download_leaves_the_corpus_as_it_was(
    prepared, tmp_path, monkeypatch, name, content, cause
):
    monkeypatch.setattr(streams, "UNPACKED_BYTES", 10_000)
    prepared("neurips", "good.zip", zipped(NEURIPS))
    before = {path: path.is_file() and path.read_bytes() for path in (tmp_path / "data").rglob("*")}
    done = prepared("neurips", name, content, "--replace")
    assert done.status == 2
    assert cause in done.err.splitlines()[-1]
    assert {p: p.is_file() and p.read_bytes() for p in (tmp_path / "data").rglob("*")} == before


def test_nothing_is_replaced_unasked_and_never_the_source(prepared, tmp_path):
    prepared("neurips", "nips.zip", zipped(NEURIPS))
    assert "--replace" in prepared("neurips", "nips.zip", zipped(NEURIPS)).err
    inside = prepared("neurips", "data/neurips/nips.zip", zipped(NEURIPS), "--replace")
    assert "move it out" in inside.err
    mine = gzip.compress(b'{"id": "a", "sentences": ["Mine.", "Yours."]}')
    (tmp_path / "data/neurips/test-402.jsonl.gz").write_bytes(mine)
    assert prepared("neurips", "nips.zip", zipped(NEURIPS), "--replace").status == 0
    assert (tmp_path / "data/neurips/nips.zip").exists()
    assert (tmp_path / "data/neurips/test-402.jsonl.gz").read_bytes() == mine


def test_a_second_prepare_of_one_corpus_is_refused(prepared, tmp_path, monkeypatch):
    read, second = preparation.read_official, []

    def read_and_compete(*arguments):
        monkeypatch.setattr(preparation, "read_official", read)
        second.append(prepared("neurips", "other.zip", zipped(NEURIPS), "--replace"))
        return read(*arguments)

    monkeypatch.setattr(preparation, "read_official", read_and_compete)
    assert prepared("neurips", "nips.zip", zipped(NEURIPS)).status == 0
    assert "Another command is writing" in second[0].err
    assert texts("neurips", tmp_path)["validation"] == [story(2)]


def test_a_run_goes_as_far_as_the_data_does(prepared, cli, tmp_path, profile_file, store):
    profile = profile_file.read_text().replace("toy = true", "zero_shot = true")
    profile_file.write_text(profile.replace("rocstories", "neurips"))
    where = ["--profile", profile_file, "--data", tmp_path / "data", "--results", store.root]
    prepared("neurips", "nips.zip", zipped(NEURIPS))
    assert "not tested on aan, nsf" in cli("run", "marker-neurips", *where).err
    first = store.read("marker-neurips")
    assert set(first.evaluations) == {"neurips", "neurips.validation"}

    prepared("sind", "sis.tgz", tarred(SIND))
    cli("run", "marker-neurips", *where)
    second = store.read("marker-neurips")
    assert (second.training, "sind" in second.evaluations) == (first.training, True)

    (tmp_path / "data" / "sind").rename(tmp_path / "away")
    assert "would be lost" in cli("run", "marker-neurips", "--redo", *where).err
    assert store.read("marker-neurips") == second
