"""A corpus of any name, changes to a recipe, and runs whose data is missing."""

import gzip
import json
from pathlib import Path

import pytest
from helpers import DEFAULTS, NEURIPS, QUICK_PROFILE, sheet, story, zipped

from rebart import UserError
from rebart.corpora.splits import load_split, load_splits
from rebart.experiments.costs import estimate_cost
from rebart.experiments.plan import find_run, plan
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store
from rebart.report.study import open_study

WITH_ANSWERS = Path(__file__).parents[1] / "data" / "inputs" / "with-answers.csv"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_any_file_becomes_a_corpus_with_an_id_for_each_document(cli, tmp_path):
    rows = [["id", "steps"], *([n // 2, " ".join(story(n % 30))] for n in range(33))]
    (tmp_path / "a.csv").write_text(sheet(rows))
    assert "dropped 3: a repeat" in cli("prepare", "recipes", "a.csv", "--column", "steps").out
    corpus = load_splits("recipes")
    assert [len(split) for split in corpus.values()] == [24, 3, 3]
    assert sorted(s for split in corpus.values() for s in split["sentences"]) == sorted(
        map(story, range(30))
    )
    assert len({name for split in corpus.values() for name in split["id"]}) == 30


def test_shuffled_documents_have_the_same_limits_on_length(cli, tmp_path):
    sizes = [1, 102, *[3] * 10]
    rows = ({"sentences": story(i, n), "gold": [*range(n)][::-1]} for i, n in enumerate(sizes))
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert cli("prepare", "recipes", "a.jsonl").status == 0
    splits = load_splits("recipes").values()
    assert [len(sentences) for split in splits for sentences in split["sentences"]] == [3] * 10


def test_files_that_name_their_splits_keep_them(cli, tmp_path):
    (tmp_path / "own").mkdir()
    for name, numbers in {"train": (0, 1, 2), "dev": (3,), "test": (2, 4)}.items():
        lines = (json.dumps({"sentences": story(n)}) for n in numbers)
        (tmp_path / "own" / f"{name}.jsonl").write_text("\n".join(lines))
    cli("prepare", "recipes", "own")
    texts = [list(split["sentences"]) for split in load_splits("recipes").values()]
    assert texts == [[story(0), story(1)], [story(3)], [story(2), story(4)]]


@pytest.mark.parametrize("name", ["../up", "My Corpus", "a.b", "mixture", "gallery", "a-seed1"])
def test_a_name_that_would_clash_is_refused(refused, name):
    assert "cannot name a corpus" in refused("prepare", name, "a.txt")


def test_rocstories_in_tsv_keeps_its_split_and_leaves_no_older_training_split(cli, tmp_path):
    (tmp_path / "roc").mkdir()
    quoted = ['"Oh,"  he said.', *story(9, 4)]
    for name, stories in {"train": [story(0)], "valid": [story(1)], "test": [quoted]}.items():
        (tmp_path / "roc" / f"{name}.tsv").write_text(sheet(stories, "\t"))
    cli("prepare", "rocstories", "roc")
    assert load_splits("rocstories")["test"][0]["sentences"] == ['"Oh," he said.', *story(9, 4)]
    (tmp_path / "roc" / "train.tsv").unlink()
    assert cli("prepare", "rocstories", "roc", "--replace").status == 0
    assert load_split("rocstories", "validation")["id"] == ["stackvalid-0"]
    with pytest.raises(UserError, match="has test, validation"):
        load_splits("rocstories")


def test_a_profile_of_ones_own_corpus_plans_only_its_runs(tmp_path):
    (tmp_path / "own.toml").write_text("[corpora]\nrecipes = {}")
    assert [run.name for run in plan(load_profile("own.toml"))] == [
        "census-recipes",
        "marker-recipes",
    ]
    with pytest.raises(UserError, match=r"own_corpus\.ipynb"):
        open_study(DEFAULTS | {"profile": "own.toml"}, of_paper=True)


def test_each_recipe_has_a_record_of_its_own(store, cli):
    def record(recipe, **others):
        options = {"profile": store.profile.source, "results_dir": store.root, "recipe": recipe}
        return open_study(DEFAULTS | options | others).record("marker-rocstories")

    with pytest.raises(UserError) as missing:
        record({"learning_rate": 0.002}, run_missing=False)
    assert cli(*str(missing.value).split("`")[1].split()[1:]).status == 0
    faster = record({"learning_rate": "2e-3"}, run_missing=False)  # as YAML reads it
    usual = record({"learning_rate": 1e-3})
    assert (faster.recipe.learning_rate, usual.name) == (0.002, "marker-rocstories")
    assert faster.training.losses[1:] != usual.training.losses[1:]
    with pytest.raises(UserError, match="learningrate"):
        record({"learningrate": 1})


def test_run_all_does_what_it_can_and_needs_no_extra_split(cli, tmp_path):
    profile = QUICK_PROFILE.replace("toy = true", 'extra_tests = { neurips = ["test-402"] }')
    (tmp_path / "own.toml").write_text(profile + "neurips = {}\n[poster]")
    (tmp_path / "neurips.zip").write_bytes(zipped(NEURIPS))
    cli("prepare", "neurips", "neurips.zip")
    where = ("--profile", "own.toml", "--results", "out")
    done = cli("run", "--all", *where)
    assert done.status == 2
    assert "marker-neurips: starting on cpu" in done.err
    assert "data: poster-neurips. Run `rebart prepare glove`." in done.err
    assert "census-rocstories, marker-rocstories. Run `rebart prepare rocstories`." in done.err
    states = dict(line.split()[:2] for line in cli("runs", *where).out.splitlines())
    assert [name for name in states if states[name] == "done"] == [
        "census-neurips",
        "marker-neurips",
    ]
    options = {"profile": "own.toml", "results_dir": "out", "run_missing": False}
    assert open_study(DEFAULTS | options).predictions("marker-neurips", "neurips")


def test_glove_gives_the_vectors_of_every_built_in_profile(cli, tmp_path):
    words = "".join(f"w{i} 1 2\n" for i in range(100_001))
    (tmp_path / "a.zip").write_bytes(
        zipped({"glove.6B.50d.txt": words, "glove.6B.100d.txt": "a 1 2"})
    )
    cli("prepare", "glove", "a.zip")
    small, large = (tmp_path / "data" / load_profile(p).poster.vectors for p in ("cpu", "paper"))
    assert gzip.decompress(small.read_bytes()).decode() + "w100000 1 2\n" == words
    assert large.read_text() == "a 1 2\n"


def test_an_uncounted_corpus_is_taken_to_be_as_large_as_the_papers(tmp_path):
    store = Store(load_profile("paper"), tmp_path)
    cost = estimate_cost(find_run(store.profile, "marker-arxiv"), None, store)
    # Table 1: 885,000 abstracts of 5.4 sentences of 23.6 words, for three epochs.
    assert 1 < cost.tokens / (885_000 * 5.4 * 23.6 * 3) < 1.5


def test_a_users_split_is_kept_or_refused_and_never_redrawn(cli, tmp_path):
    for name, numbers in {"train/a.txt": range(40), "recipes-test.txt": range(40, 50)}.items():
        (tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / name).write_text("\n\n".join("\n".join(story(n)) for n in numbers))
    assert cli("prepare", "recipes", "own").status == 0
    assert list(load_splits("recipes")["test"]["sentences"]) == [*map(story, range(40, 50))]
    (tmp_path / "own" / "README.md").write_text("About these files. They are mine.")
    assert "README.md names no split" in cli("prepare", "other", "own").err
    assert not (tmp_path / "data" / "other").exists()


def write_stories(path, numbers):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n\n".join("\n".join(story(n)) for n in numbers))


def shuffled_stories(cli, *arguments):
    rows = map(json.loads, cli("shuffle", *arguments).out.splitlines())
    return [[row["sentences"][place] for place in row["gold"]] for row in rows]


@pytest.fixture
def trained_on(cli, monkeypatch):
    """The stories that `rebart train` hands to the training loop."""

    def call(source):
        seen = []

        def stop(_model, split, *_, **__):
            seen.extend(split["sentences"])
            raise UserError("Seen enough.")

        monkeypatch.setattr("rebart.runtime.fitting.fit", stop)
        cli("train", source, "--out", "model", "--backbone", "tiny-bart")
        return sorted(seen)

    return call


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training.txt", "testing.txt"),
        ("RecipesTrain.txt", "RecipesTest.txt"),
        ("trainset/1.txt", "held-out/1.txt"),
        ("train_test/train.txt", "train_test/test.txt"),
    ],
)
def test_a_split_goes_by_its_usual_names(cli, tmp_path, train, test):
    write_stories(tmp_path / "own" / train, range(40))
    write_stories(tmp_path / "own" / test, range(40, 50))
    assert cli("prepare", "recipes", "own").status == 0
    assert list(load_splits("recipes")["test"]["sentences"]) == [*map(story, range(40, 50))]
    assert shuffled_stories(cli, "own") == [*map(story, range(40, 50))]


def test_a_split_column_is_kept(cli, tmp_path):
    rows = ([" ".join(story(n)), "Train" if n < 40 else "Test"] for n in range(50))
    (tmp_path / "a.csv").write_text(sheet([["text", "split"], *rows]))
    assert cli("prepare", "recipes", "a.csv").status == 0
    assert list(load_splits("recipes")["test"]["sentences"]) == [*map(story, range(40, 50))]


def test_a_folder_that_may_be_a_split_is_refused_and_a_title_is_no_split(cli, refused, tmp_path):
    for number in range(20):
        write_stories(tmp_path / "own" / f"{number or 'the night train'}.txt", [number])
    assert cli("prepare", "recipes", "own").status == 0
    write_stories(tmp_path / "own" / "test.txt", [20])
    assert "names no split" in cli("prepare", "other", "own").err
    assert "names no split" in refused("train", "own", "--out", "model")


def test_train_sees_no_held_out_document(cli, trained_on, tmp_path):
    write_stories(tmp_path / "own" / "train.txt", range(41))
    write_stories(tmp_path / "own" / "test.txt", range(40, 50))
    assert trained_on("own") == sorted(map(story, range(40)))
    cli("prepare", "recipes", "own")
    assert trained_on("data/recipes") == sorted(load_splits("recipes")["train"]["sentences"])


def test_train_and_shuffle_see_no_labels(cli, trained_on, tmp_path):
    rows = ([f"Step {i + 1}: {s}" for i, s in enumerate(story(n))] for n in range(20))
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    stories = [*map(story, range(20))]
    assert shuffled_stories(cli, "a.jsonl") == stories
    assert sum(sentences in stories for sentences in trained_on("a.jsonl")) == 18


@pytest.mark.parametrize("command", [["shuffle"], ["prepare", "mine"], ["train", "--out", "model"]])
def test_a_column_of_answers_is_not_passed_over(cli, command):
    done = cli(*command, WITH_ANSWERS)
    assert (done.status, done.out) == (2, "")
    assert "name it `gold`" in done.err


def test_answers_that_are_named_gold_are_used(cli, tmp_path):
    (tmp_path / "a.csv").write_text(WITH_ANSWERS.read_text().replace("answer", "gold"))
    first = shuffled_stories(cli, "a.csv")[0]
    assert first == ["Ada built a kite.", "The wind took it up.", "It tore."]


def test_the_records_of_a_corpus_that_was_prepared_anew_are_not_shown(cli, refused, tmp_path):
    (tmp_path / "own.toml").write_text("[corpora]\nrecipes = {}")
    where = ("--profile", "own.toml", "--results", "out")
    for size in (20, 30):
        (tmp_path / "a.txt").write_text("\n\n".join("\n".join(story(n)) for n in range(size)))
        cli("prepare", "recipes", "a.txt", "--replace")
        done = cli("run", "census-recipes", *where)
    assert "used an earlier recipes/train" in done.err
    assert "--redo" in refused("reproduce", *where)


def test_an_extending_profile_keeps_what_it_does_not_change(tmp_path):
    changes = "[corpora]\nsind = { learning_rate = 1e-3 }\naan = { epochs = 2 }"
    (tmp_path / "own.toml").write_text(f'extends = "cpu"\n{changes}')
    profile = load_profile("own.toml")
    assert [profile.recipes[c].documents_seen(10) for c in ("sind", "aan")] == [8000, 20]
    assert Store(profile, tmp_path / "elsewhere").matching(find_run(profile, "marker-nsf"))
