import json
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

import pytest
import torch
from datasets import DatasetDict
from helpers import QUICK_PROFILE, papermill, trainings_begun
from safetensors.torch import load_file

import rebart
from rebart.analysis.calibration import confidences, fit_calibration
from rebart.corpora.built_in import toy_split
from rebart.corpora.splits import as_split, documents, load_toy_corpus
from rebart.documents import Document, arrange, shuffle
from rebart.experiments import evaluation, store, training_runs
from rebart.experiments.costs import estimate_cost
from rebart.experiments.execution import execute, require
from rebart.experiments.profiles import load_profile
from rebart.experiments.runs import Evaluation, Stage
from rebart.experiments.selection import evaluation_documents, mix, split_of
from rebart.experiments.store import Store
from rebart.method.recipe import Recipe
from rebart.report.descriptions import describe_settings
from rebart.runtime.options import RunOptions

FIRST = "{ draws = { rocstories = 600, wikipedia_film = 20 } }"
SECOND = "{ draws = { sind = 30 }, recipe = { learning_rate = 1e-4 } }"
WATCHED = '{ corpus = "rocstories", split = "validation", stage = 1 }'
LAST = '{ corpus = "sind", split = ["validation", "test"], decoding = ["fast", "best"] }'
CPU = RunOptions(device="cpu")


def store_of(folder, stages=(FIRST, SECOND), exams=(WATCHED, LAST), more=""):
    folder.mkdir(exist_ok=True)
    (folder / "quick.toml").write_text(
        f"{QUICK_PROFILE}\n[mixtures.released]\n{more}\n"
        "recipe = { lora_rank = 4, batch_size = 16, accumulation = 1 }\n"
        f"stages = [{', '.join(stages)}]\nexams = [{', '.join(exams)}]\n"
    )
    return Store(load_profile(str(folder / "quick.toml")), folder / "results")


def released(own):
    return require(own.profile.mixtures["released"], own, CPU)


def export(cli, own, out, *flags):
    where = ["--profile", own.profile.source, "--results", own.root]
    return cli("export", "released", "--out", out, *where, *flags)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    own = store_of(tmp_path_factory.mktemp("whole"), more="showcase = 3")
    released(own)
    return own


def numbered(name, count, length):
    texts = ([f"{name} {i} S{j}." for j in range(length)] for i in range(count))
    return as_split(Document(str(i), tuple(text)) for i, text in enumerate(texts))


CORPORA = {
    "nsf": DatasetDict(train=numbered("Award", 300, 60)),
    "aan": DatasetDict(train=numbered("Paper", 300, 6)),
    "wikipedia_any": DatasetDict(train=numbered("Page", 300, 50), test=numbered("Test", 9, 50)),
    "wikipedia_film": DatasetDict(train=numbered("Page", 100, 50)),
}


def stage(**draws):
    return Stage(recipe=Recipe(backbone="tiny-bart"), draws=draws)


def test_a_mixture_keeps_each_documents_order_and_varies_its_length_and_case():
    mixed = list(documents(mix(stage(nsf=200, aan=300, wikipedia_any=200), [], CORPORA)))
    words = [" ".join(d.sentences).lower().split() for d in mixed]
    assert Counter(own[0] for own in words) == {"award": 200, "paper": 300, "page": 200}
    for own in words:
        places = [int(word[1:-1]) for word in own[2::3]]
        assert places == sorted(set(places))
        assert len(set(own[1::3])) == 1
    sizes = {len(d.sentences) for d in mixed}
    assert (min(sizes), max(sizes)) == (2, 40)
    assert 40 < sum(d.sentences[0].islower() for d in mixed) < 100


def test_subsets_of_long_documents_are_in_order_and_some_are_scattered_and_some_close():
    corpora = CORPORA | {"nsf": DatasetDict(train=numbered("Award", 300, 100))}
    mixed = documents(mix(replace(stage(nsf=300, aan=50), subsets=1, excerpted=0), [], corpora))
    places = [[int(s.split()[2][1:-1]) for s in d.sentences] for d in mixed]
    subsets = [own for own in places if own != list(range(6))]  # AAN's are too short to divide
    assert len(subsets) == 300
    assert all(own == sorted(set(own)) for own in subsets)
    assert {len(own) for own in subsets} == set(range(12, 31))
    assert {place for own in subsets for place in own} == set(range(100))
    gaps = [median(b - a for a, b in pairwise(own)) for own in subsets]
    assert sum(gap >= 3 for gap in gaps) > 30
    with_strays = [own for own in subsets if max(b - a for a, b in pairwise(own)) > 15]
    assert any(median(b - a for a, b in pairwise(own)) == 1 for own in with_strays)


def test_a_later_stage_goes_on_to_documents_that_are_still_unseen():
    first = stage(aan=180)
    seen = [*mix(first, [], CORPORA)["id"], *mix(stage(aan=120), [first], CORPORA)["id"]]
    assert sorted(map(int, seen)) == list(range(300))


def test_articles_held_out_of_one_category_are_trained_on_in_none():
    held = set(split_of(CORPORA, "wikipedia_any", "validation")["id"])
    trained = set(mix(stage(wikipedia_any=600, wikipedia_film=200), [], CORPORA)["id"])
    assert 15 < len(held) < 45
    assert not held & trained
    assert len(held | trained) == 300


def test_an_exam_cuts_fragments_of_the_length_asked_for():
    exam = Evaluation(corpus="wikipedia_any", stage=1, units=2, unit_length=2)
    first = evaluation_documents(exam, CORPORA)[0]["sentences"]
    assert first == ["Test 0 S0. Test 0 S1.", "Test 0 S2. Test 0 S3."]
    with pytest.raises(rebart.UserError, match="long enough"):
        evaluation_documents(replace(exam, units=26), CORPORA)


def test_instalments_on_machines_without_the_cache_give_what_one_sitting_does(
    whole, cli, tmp_path, monkeypatch, capsys
):
    own = store_of(tmp_path, [FIRST], [WATCHED])
    first = released(own)
    monkeypatch.setattr(store, "RELEASED_MODEL", tmp_path / "shipped")
    assert export(cli, own, tmp_path / "shipped").status == 0
    shutil.rmtree(own.cache)

    second, expected = released(store_of(tmp_path, more="showcase = 3")), released(whole)
    assert trainings_begun(capsys) == 1
    assert second.stages[0] == first.stages[0]
    assert first.evaluations.items() <= second.evaluations.items()
    assert [s.weights for s in second.stages] == [s.weights for s in expected.stages]
    assert second.checksums == expected.checksums


def test_a_changed_stage_needs_a_redo_which_takes_nothing_over(whole, tmp_path):
    shutil.copytree(whole.root, tmp_path / "results")
    own = store_of(tmp_path, [FIRST.replace("600", "40"), SECOND])
    with pytest.raises(rebart.UserError, match=r"draws in stage 1.*--redo"):
        released(own)
    execute(own.profile.mixtures["released"], own, CPU, redo=True)
    changed, before = released(own), released(whole)
    assert not {s.weights for s in changed.stages} & {s.weights for s in before.stages}
    assert not set(changed.checksums.values()) & set(before.checksums.values())
    assert changed.showcase is None


ADDED_STAGE, ADDED_EXAM = "{ draws = { aan = 50 } }", '{ corpus = "aan", sample = 9 }'
CHANGED = SECOND.replace("30", "40")


@pytest.mark.parametrize(
    ("stages", "exams", "done"),
    [
        ([FIRST, SECOND], [WATCHED, LAST, ADDED_EXAM], ([FIRST, SECOND], [WATCHED, LAST])),
        ([FIRST, SECOND, ADDED_STAGE], [WATCHED, LAST], ([FIRST, SECOND], [WATCHED])),
        ([FIRST, CHANGED], [WATCHED, LAST], None),
        ([CHANGED, SECOND], [WATCHED, LAST], None),
    ],
)
def test_an_estimate_leaves_out_what_will_be_taken_over(whole, tmp_path, stages, exams, done):
    def tokens(name, *settings):
        own = store_of(tmp_path / name, *settings)
        return estimate_cost(own.profile.mixtures["released"], own.read("released"), own).tokens

    shutil.copytree(whole.folder, tmp_path / "continued" / "results" / "quick")
    left = tokens("fresh", stages, exams) - (tokens("done", *done) if done else 0)
    assert left > 0
    assert tokens("continued", stages, exams) == pytest.approx(left, abs=1)


def test_an_added_stage_keeps_the_exams_of_the_stage_that_was_last(whole, tmp_path):
    shutil.copytree(whole.root, tmp_path / "results")
    longer = released(store_of(tmp_path, [FIRST, SECOND, ADDED_STAGE]))
    assert released(whole).evaluations.items() < longer.evaluations.items()


def test_a_stage_goes_on_with_another_copy_of_a_corpus_only_if_it_says_so(
    whole, tmp_path, monkeypatch, capsys
):
    def another_sind(name):
        corpus = load_toy_corpus(name)
        return corpus.shuffle(seed=0) if name == "sind" else corpus

    shutil.copytree(whole.root, tmp_path / "results")
    before = released(whole)
    monkeypatch.setattr("rebart.corpora.splits.load_toy_corpus", another_sind)
    with pytest.raises(rebart.UserError, match="another version of a corpus"):
        released(store_of(tmp_path, [FIRST, SECOND, "{ draws = { sind = 20 } }"]))
    third = '{ draws = { sind = 20 }, new_copies = ["sind"] }'
    after = released(store_of(tmp_path, [FIRST, SECOND, third]))
    assert trainings_begun(capsys) == 1
    assert after.stages[:2] == before.stages
    old, new = (after.evaluations[f"sind.test.fast.stage{n}"].fingerprint for n in (2, 3))
    assert before.fingerprints["sind"]["test"] == old != new == after.fingerprints["sind"]["test"]
    assert after.fingerprints["rocstories"] == before.fingerprints["rocstories"]


def test_a_stopped_redo_leaves_the_weights_of_the_record(whole, cli, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    shutil.copytree(whole.root, tmp_path / "results")
    own = store_of(tmp_path)
    monkeypatch.setattr(training_runs, "fitted", interrupt)
    with pytest.raises(KeyboardInterrupt):
        execute(own.profile.mixtures["released"], own, CPU, redo=True)
    assert export(cli, own, tmp_path / "model").status == 0


def test_lost_weights_are_named_and_the_record_stays(whole, tmp_path):
    shutil.copytree(whole.folder, tmp_path / "results" / "quick")
    own = store_of(tmp_path, exams=['{ corpus = "aan" }'])
    with pytest.raises(rebart.UserError, match=r"no longer in .* --redo"):
        released(own)
    assert own.read("released") == released(whole)


@pytest.mark.parametrize("decoding", ["fast", "best"])
def test_a_stopped_slow_exam_loses_only_a_few_documents(
    whole, tmp_path, monkeypatch, capsys, decoding
):
    shutil.copytree(whole.root, tmp_path / "results")
    monkeypatch.setattr(evaluation, "SUBSETS_ABOVE", 2)  # so that a toy story counts as long
    exam = f'corpus = "wikipedia_film", decoding = "{decoding}", units = 3, sample = 12'
    own = store_of(tmp_path, exams=[f"{{ {exam} }}"])
    shuffled = []

    def stop_at_the_tenth(document):
        shuffled.append(document)
        if len(shuffled) == 10:
            raise KeyboardInterrupt
        return shuffle(document)

    monkeypatch.setattr(evaluation, "shuffle", stop_at_the_tenth)
    with pytest.raises(KeyboardInterrupt):
        released(own)
    *_, report = released(own).evaluations.values()
    assert "after 8 of 12 documents" in capsys.readouterr().err
    assert report.documents == 12


def with_branch(folder, branch='{ of = "released", after = 1 }', stages=SECOND):
    path = Path(store_of(folder).profile.source)
    own = f"[mixtures.twig]\nbranch = {branch}\nstages = [{stages}]\nexams = [{LAST}]\n"
    path.write_text(path.read_text() + own)
    return Store(load_profile(str(path)), folder / "results")


@pytest.mark.parametrize(("lost", "trainings"), [(None, 1), (".cache", 2), ("quick", 2)])
def test_a_branch_ends_where_its_trunk_would_and_counts_only_its_own_work(
    whole, tmp_path, capsys, lost, trainings
):
    shutil.copytree(whole.root, tmp_path / "results")
    if lost:
        shutil.rmtree(tmp_path / "results" / lost)
    own = with_branch(tmp_path)
    twig, trunk = require(own.profile.mixtures["twig"], own, CPU), released(whole)
    assert trainings_begun(capsys) == trainings
    assert [s.weights for s in twig.stages] == [s.weights for s in trunk.stages]
    assert twig.checksums.items() < trunk.checksums.items()
    work = [*(s.training for s in twig.stages[-trainings:]), *twig.evaluations.values()]
    assert twig.total_seconds == sum(part.seconds for part in work)


def test_a_branch_that_is_rewritten_as_a_plain_mixture_owns_all_its_stages(whole, tmp_path):
    shutil.copytree(whole.root, tmp_path / "results")
    own = with_branch(tmp_path)
    twig = own.profile.mixtures["twig"]
    assert require(twig, own, CPU).inherited == 1
    plain = store_of(tmp_path, exams=[WATCHED]).profile.mixtures["released"]
    record = require(replace(plain, name="twig"), own, CPU)
    assert record.inherited == 0
    assert "lora_rank = 4" in describe_settings(record)


@pytest.mark.parametrize(
    ("branch", "stages"),
    [
        ('{ of = "other", after = 1 }', SECOND),
        ('{ of = "twig", after = 1 }', SECOND),
        ('{ of = "released", after = 3 }', SECOND),
        ('{ of = "released", after = 0 }', SECOND),
        ('{ of = "released", after = 1 }', ""),
        ('"released"', SECOND),
    ],
)
def test_a_branch_from_nowhere_or_to_nowhere_is_refused(tmp_path, branch, stages):
    with pytest.raises(rebart.UserError, match="not valid"):
        with_branch(tmp_path, branch, stages)


def test_an_exported_model_orders_as_the_record_says(whole, cli, tmp_path):
    assert export(cli, whole, tmp_path).status == 0
    assert {w.dtype for w in load_file(tmp_path / "weights.safetensors").values()} == {
        torch.bfloat16
    }
    orderer = rebart.load(tmp_path, "cpu")
    puzzles = [shuffle(document) for document in toy_split("sind", "test")]
    for quality in ("fast", "best"):
        recorded = whole.predictions("released", f"sind.test.{quality}.stage2")
        found = list(orderer.order_many((p.sentences for p in puzzles), quality))
        assert [each.order for each in found] == [p.predicted for p in recorded]
        fit = fit_calibration(whole.predictions("released", f"sind.validation.{quality}.stage2"))
        assert fit
        expected = confidences(recorded, fit)
        assert [each.confidence for each in found] == pytest.approx(expected, abs=1e-4)
    assert orderer.order(["Alone."]).confidence == 1
    assert "another --out" in export(cli, whole, tmp_path).err


def test_the_notebook_orders_a_text_and_shows_it_as_text(whole, cli, tmp_path):
    export(cli, whole, tmp_path / "model")
    text = 'Ada said "hi" to <script>x</script>.\n=SUM(A1) cost $5 and $6.'
    done = papermill(tmp_path, "order_your_own.ipynb", model="model", text=text)
    assert done.returncode == 0, done.stderr
    [output] = json.loads((tmp_path / "out.ipynb").read_text())["cells"][-1]["outputs"]
    page = "".join(output["data"]["text/html"])
    assert page.count("&lt;script&gt;") == page.count("=SUM(A1) cost $5 and $6.") == 2
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("stages", "exam", "cause"),
    [
        ([], "", "one or more `stages`"),
        (["{ draws = { roc = 1 } }"], "", "not roc"),
        ([FIRST, "{ draws = { aan = 1 }, recipe = { lora_rank = 8 } }"], "", "LoRA rank"),
        (['{ draws = { aan = 1 }, recipe = { output = "text" } }'], "", "numbers"),
        (["{ draws = { aan = 1 }, rate = 1 }"], "", "rate"),
        (['{ draws = { aan = 1 }, new_copies = ["ann"] }'], "", "`new_copies`"),
        (["3"], "", "not valid"),
        ([FIRST], '{ corpus = "aan", stage = 2 }', "stages that it has"),
        ([FIRST], '{ corpus = "aan", sample = [1, 2] }', "each exam once"),
        ([FIRST], '{ corpus = "wikipedia_any" }', "`units`"),
        (["{ draws = {} }"], "", "`draws`"),
        ([FIRST], '{ corpus = "aan", split = "train" }', "exams on validation"),
        ([FIRST], '{ corpus = "aan", decoding = "good" }', "decoding"),
    ],
)
def test_a_bad_mixture_is_refused_when_its_profile_is_read(tmp_path, stages, exam, cause):
    with pytest.raises(rebart.UserError, match=cause):
        store_of(tmp_path, stages, [exam])


def test_a_contrast_chooses_the_likelier_of_the_true_order_and_a_wrong_one(cli, tmp_path):
    contrast = '{ corpus = "rocstories", decoding = ["fast", "contrast"] }'
    own = store_of(tmp_path, stages=[FIRST], exams=[contrast])
    record = released(own)
    assert [report.settings.decoding for report in record.select(split="test")] == ["fast"]
    [report] = record.select(decoding="contrast")
    export(cli, own, tmp_path / "model")
    orderer = rebart.load(tmp_path / "model", "cpu")
    texts = {story.id: shuffle(story).sentences for story in toy_split("rocstories", "test")}
    predictions = own.predictions("released", report.settings.name)
    lost = [p for p in predictions if p.predicted != p.gold]
    assert 0 < len(lost) < len(predictions)
    margins = [
        orderer.log_probability(arrange(texts[p.id], p.predicted))
        - orderer.log_probability(arrange(texts[p.id], p.gold))
        for p in lost
    ]
    assert min(margins) > -0.1  # a document alone is rounded otherwise than in a batch
    assert max(margins) > 0.1


def test_a_contrast_leaves_out_documents_that_have_no_wrong_order():
    texts = [("Alone.",), ("Twice.", "Twice."), ("One.", "Two."), tuple(map(str, range(41)))]
    split = as_split(Document(str(i), text) for i, text in enumerate(texts))
    exam = Evaluation(corpus="own", decoding="contrast")
    assert list(evaluation_documents(exam, {"own": DatasetDict(test=split)})["id"]) == ["2"]


def test_a_mixture_exports_to_transformers_as_its_folder_does(cli, whole, tmp_path):
    stock = ["--format", "transformers"]
    assert export(cli, whole, tmp_path / "direct", *stock).status == 0
    export(cli, whole, tmp_path / "folder")
    cli("export", "--model", tmp_path / "folder", "--out", tmp_path / "indirect", *stock)
    direct, indirect = (tmp_path / name / "model.safetensors" for name in ("direct", "indirect"))
    assert direct.read_bytes() == indirect.read_bytes()
