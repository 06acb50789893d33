import gzip
import json
from collections import Counter

import pytest
from datasets import DatasetDict
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from rebart import UserError
from rebart.analysis.sizes import table1_row
from rebart.corpora.splits import documents, fingerprint, load_splits
from rebart.documents import Document, arrange, shuffle
from rebart.experiments.execution import execute
from rebart.experiments.plan import corpus_stats_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import HEADERS_FILE, Headers
from rebart.experiments.store import Store
from rebart.runtime.options import RunOptions

texts = st.lists(st.text(max_size=8), min_size=1, max_size=40).map(tuple)
SPLITS = {
    "train": [["One two three.", "Four."], ["A b.", "C d.", "E f."]],
    "validation": [["Só."]],
    "test": [["v w x y z", "u"]],
}


def write_corpus(data_dir, splits=SPLITS, ids="doc"):
    (data_dir / "aan").mkdir(parents=True, exist_ok=True)
    for split, stories in splits.items():
        rows = [json.dumps({"id": f"{ids}{i}", "sentences": s}) for i, s in enumerate(stories)]
        path = data_dir / "aan" / f"{split}.jsonl.gz"
        path.write_bytes(gzip.compress("\n".join(rows).encode()))
    return data_dir


@given(texts, st.text(max_size=3))
def test_gold_gives_the_document_back(sentences, seed):
    puzzle = shuffle(Document("a", sentences), seed)
    assert sorted(puzzle.gold) == list(range(len(sentences)))
    assert tuple(puzzle.sentences[place] for place in puzzle.gold) == sentences
    assert tuple(arrange(puzzle.sentences, puzzle.gold)) == sentences


@given(texts)
def test_a_shuffle_ignores_the_id(sentences):
    assert shuffle(Document("a", sentences)).gold == shuffle(Document("b", sentences)).gold


def test_shuffles_are_uniform():
    counts = Counter(shuffle(Document("", (str(i), "b", "c", "d"))).gold for i in range(2400))
    assert len(counts) == 24
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_a_corpus_is_found_through_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("REBART_DATA", str(write_corpus(tmp_path)))
    corpus = load_splits("aan")
    assert isinstance(corpus, DatasetDict)
    assert {name: [list(d.sentences) for d in documents(s)] for name, s in corpus.items()} == SPLITS


def test_a_fingerprint_follows_the_text_and_not_the_ids(tmp_path):
    def taken(**changes):
        return fingerprint(load_splits("aan", write_corpus(tmp_path, **changes))["test"])

    assert taken() == taken(ids="other")
    assert taken() != taken(splits=SPLITS | {"test": [["v w x y", "z u"]]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b'{"id": 1, "sentences": ["a"]}\n{"id": 2, "sentences": "a"}'), "line 2"),
        (gzip.compress(b'{"id": 1, "sentences": []}'), "line 1"),
        (gzip.compress(b"\xff\xfe\xfd"), "line 1"),
        (gzip.compress(b""), "no document"),
        (gzip.compress(b"{}" * 99)[:-9], "Cannot read"),
        (b"plain text", "line 1 is not valid JSON"),
        (gzip.compress(b"[" * 100_000), "nested too deeply"),
        (gzip.compress(b"x" * 16_000_001), "line 1 has over 16,000,000 characters"),
    ],
    ids=["string", "no sentence", "bytes", "empty", "cut", "no gzip", "deep", "long"],
)
def test_a_bad_corpus_file_is_named(tmp_path, content, message):
    (write_corpus(tmp_path) / "aan" / "test.jsonl.gz").write_bytes(content)
    with pytest.raises(UserError, match=message) as raised:
        load_splits("aan", tmp_path)
    assert "test.jsonl.gz" in str(raised.value)


def test_table1_by_hand(tmp_path):
    store = Store(load_profile("paper"), tmp_path)
    execute(
        corpus_stats_run(store.profile, "aan"), store, RunOptions(write_corpus(tmp_path / "data"))
    )
    assert table1_row(store.read("census-aan")) == {
        **{"train": 2, "dev": 1, "test": 1, "sentences_max": 3, "sentences_avg": 2},
        **{"tokens_per_sentence_max": 5, "tokens_per_sentence_avg": 17 / 8},
    }


def test_the_census_of_nsf_says_which_sentences_have_a_header(tmp_path):
    late = "One two three four five six seven eight nine ten 0123456."
    abstracts = [
        ["AST-0123456 Doe We map the sky.", "It is dark."],
        ["We count to 123456.", "Abstraction helps.", late],
        ["ABSTRACT We dig.", "Then we sift.", "Abstract: we dig again."],
    ]
    data = write_corpus(tmp_path / "data", SPLITS | {"test": abstracts})
    (data / "aan").rename(data / "nsf")
    store = Store(load_profile("paper"), tmp_path)
    execute(corpus_stats_run(store.profile, "nsf"), store, RunOptions(data))
    found = store.lines("census-nsf", HEADERS_FILE, Headers)
    assert {each.id: each.positions for each in found} == {"doc0": [0], "doc2": [0, 2]}


def test_another_version_of_a_corpus_is_a_warning(cli, tmp_path):
    command = (
        "run",
        "census-aan",
        "--results",
        tmp_path,
        "--data",
        write_corpus(tmp_path / "data"),
    )
    cli(*command)
    assert "Warning" not in cli(*command).err
    write_corpus(tmp_path / "data", SPLITS | {"test": [["Other."]]})
    again = cli(*command)
    assert (again.status, again.err.count("Warning")) == (0, 1)
    assert "already done" in again.err
    assert "aan/test" in again.err
