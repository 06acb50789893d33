"""Checks against the real corpora, in `$REBART_SHARED/corpora`, and the real tokenizers."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from rebart.corpora.names import CORPORA
from rebart.corpora.splits import documents, fingerprint, load_splits
from rebart.documents import shuffle
from rebart.experiments.plan import marker_run, plan
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store
from rebart.method.formats import Format
from rebart.method.recipe import Recipe
from rebart.resources import project_root

pytestmark = pytest.mark.skipif("REBART_SHARED" not in os.environ, reason="needs the real corpora")
STORE = Store(load_profile("cpu"))


def corpus(name):
    return load_splits(name, Path(os.environ["REBART_SHARED"]) / "corpora")


@pytest.mark.parametrize("run", plan(STORE.profile), ids=lambda run: run.name)
def test_a_committed_record_is_of_these_corpora(run):
    recorded = STORE.matching(run).split_fingerprints
    assert recorded == {(name, split): fingerprint(corpus(name)[split]) for name, split in recorded}


@pytest.mark.parametrize("name", STORE.profile.recipes)
def test_every_test_document_is_predicted_once_under_its_own_shuffle(name):
    predictions = STORE.predictions(marker_run(STORE.profile, name).name, name)
    puzzles = map(shuffle, documents(corpus(name)["test"]))
    assert [(p.id, tuple(p.gold)) for p in predictions] == [(p.id, p.gold) for p in puzzles]
    assert all(sorted(p.constrained) == sorted(p.gold) for p in predictions)


def test_the_project_holds_no_sentence_of_a_test_split():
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
