"""Checks against the real corpora, in `$REBART_SHARED/corpora`, and the real tokenizers."""

import json
import os
import re
import subprocess
import tarfile
from functools import cache
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from rebart.corpora.names import CORPORA
from rebart.corpora.preparation import prepare
from rebart.corpora.splits import documents, fingerprint, load_splits, sample_rows
from rebart.documents import shuffle
from rebart.experiments.plan import ZERO_SHOT_CORPORA, marker_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.runs import MIXTURE
from rebart.experiments.store import Store
from rebart.method.formats import Format
from rebart.method.recipe import Recipe
from rebart.report.shown_runs import shown_runs
from rebart.resources import project_root

pytestmark = pytest.mark.skipif("REBART_SHARED" not in os.environ, reason="needs the real corpora")
STORE = Store(load_profile("cpu"))
RECORDED = [run for run, _ in shown_runs(STORE).values()]
# These were tested on the awards in computing, `corpora/nsf`, as every mixture was.
BEFORE_THE_WHOLE_NSF = {f"marker-{name}" for name in ZERO_SHOT_CORPORA if name != "nsf"}


def shared_corpus(name):
    return load_splits(name, Path(os.environ["REBART_SHARED"]) / "corpora")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Loads the book's copy of a corpus. NSF is made from its download, as an outsider would.

    To save minutes, it gets only a few training awards. The other splits do not depend on those.
    """
    awards, data = tmp_path_factory.mktemp("awards"), tmp_path_factory.mktemp("data")
    with tarfile.open(f"{os.environ['REBART_SHARED']}/formats/nsf-awards.tar.xz") as archive:
        wanted = (m for m in archive if re.search(r"awards_200|a99000\d\d\.txt", m.name))
        archive.extractall(awards, wanted, filter="data")
    prepare("nsf", str(awards), data)
    return cache(lambda name: load_splits(name, data) if name == "nsf" else shared_corpus(name))


@pytest.mark.parametrize("run", RECORDED, ids=lambda run: run.name)
def test_a_committed_record_is_of_these_corpora(run, corpus):
    load = shared_corpus if run.name in BEFORE_THE_WHOLE_NSF or run.corpus == MIXTURE else corpus
    recorded = STORE.matching(run).split_fingerprints
    expected = {(name, split): fingerprint(load(name)[split]) for name, split in recorded}
    if run.corpus == "nsf":  # its training split is only checked against the other profile's
        census = Store(load_profile("gpu")).read("census-nsf")
        expected["nsf", "train"] = census.split_fingerprints["nsf", "train"]
    assert recorded == expected


@pytest.mark.parametrize("name", STORE.profile.recipes)
def test_every_test_document_is_predicted_once_under_its_own_shuffle(name, corpus):
    predictions = STORE.predictions(marker_run(STORE.profile, name).name, name)
    split = corpus(name)["test"]
    rows = sample_rows(len(split), STORE.profile.test_samples.get(name))
    puzzles = map(shuffle, documents(split, rows))
    assert [(p.id, tuple(p.gold)) for p in predictions] == [(p.id, p.gold) for p in puzzles]
    assert all(sorted(p.constrained) == sorted(p.gold) for p in predictions)


def test_the_project_holds_no_sentence_of_a_test_split(corpus):
    sentences = {
        s for name in CORPORA for d in documents(corpus(name)["test"]) for s in d.sentences
    }
    patterns = "\n".join(s for s in sentences if len(s) > 40 and "\n" not in s)
    files = subprocess.check_output(["git", "ls-files"], cwd=project_root(), text=True).splitlines()
    search = ["grep", "--fixed-strings", "--files-with-matches", "--file=-", *files]
    found = subprocess.run(
        search, input=patterns, cwd=project_root(), capture_output=True, text=True
    )
    assert (found.returncode, found.stdout) == (1, "")


@pytest.mark.parametrize("backbone", ["facebook/bart-large-mnli", "google-t5/t5-small"])
def test_a_real_tokenizer_has_a_token_for_each_number_and_keeps_text_as_text(backbone):
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    form = Format(Recipe(backbone=backbone), tokenizer, len(tokenizer), decoder_start_id=0)
    assert [tokenizer.decode(t).strip() for t in form.number_ids[:40]] == [
        str(i) for i in range(40)
    ]
    special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    tokens = form.source(
        [f"It holds {name} here." for name in tokenizer.all_special_tokens[:8]]
    ).input_ids
    assert [token for token in tokens if token in special] == [*form.bos, form.eos_id]


def test_the_split_rocstories_files_give_the_books_documents_and_ids(cli, tmp_path):
    source = Path(os.environ["REBART_SHARED"]) / "formats" / "stack"
    assert cli("prepare", "rocstories", source, "--data", tmp_path).out.count(", the book's") == 2
    shuffled = map(json.loads, cli("shuffle", "rocstories", "--data", tmp_path).out.splitlines())
    recorded = STORE.predictions("marker-rocstories", "rocstories")
    assert [(row["id"], row["gold"]) for row in shuffled] == [(p.id, p.gold) for p in recorded]
