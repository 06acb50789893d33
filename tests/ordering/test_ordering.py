import gc
import io
import json
import math
import os
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import permutations

import pandas as pd
import pytest
import torch
import transformers
from datasets import Dataset
from datasets.fingerprint import Hasher
from helpers import constrained, new_model, sheet
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import rebart
from rebart.cli import app
from rebart.corpora.built_in import toy_split
from rebart.documents import arrange, permutation, shuffle
from rebart.method.decoding import ScoredOrder
from rebart.metrics import kendall_tau
from rebart.ordering.beam_search import beam_search
from rebart.ordering.folders import load_folder, read_card, write_card
from rebart.ordering.long_documents import Subsets, order_long_documents
from rebart.ordering.queries import Query
from rebart.ordering.search import canonical_order
from rebart.runtime import fitting

STORIES = [list(story.sentences) for story in toy_split("own", "train")]
OWN_PUZZLES = [shuffle(story) for story in toy_split("own", "test")]
QUICK = ["--backbone", "tiny-bart", "--documents", 40]


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    path = tmp_path_factory.mktemp("own") / "stories.txt"
    path.write_text("\n\n".join(map("\n".join, STORIES)))
    return path


@pytest.fixture(scope="module")
def trained(stories):
    """A model's folder, and what `rebart train` printed."""
    folder, printed = stories.with_name("model"), io.StringIO()
    settings = ["--documents=3200", "--batch-size=16", "--learning-rate=4e-3", "--device=cpu"]
    with redirect_stdout(printed):
        app(
            ["train", str(stories), f"--out={folder}", *QUICK[:2], *settings], standalone_mode=False
        )
    return folder, printed.getvalue()


@pytest.fixture(scope="module")
def model(trained):
    return trained[0]


@pytest.fixture(scope="module")
def orderer(model):
    return rebart.load(model, "cpu")


def tau_of(orderer):
    found = orderer.order_many(puzzle.sentences for puzzle in OWN_PUZZLES)
    return rebart.score((p.gold for p in OWN_PUZZLES), (each.order for each in found)).tau


def test_training_helps_and_the_saved_model_keeps_it(trained, orderer):
    before, after = map(float, re.findall(r"tau +(\S+)", trained[1]))
    assert before < 0.2 < after
    assert tau_of(orderer) > 0.2
    assert len({file.stat().st_mode for file in trained[0].iterdir()}) == 1


TEXTS = st.sampled_from([*STORIES[0], "<S1>", "</s>", " 你好 ", ""]) | st.text(max_size=9)


@settings(max_examples=20)
@given(st.lists(TEXTS, min_size=1, max_size=7), st.randoms(), st.sampled_from(["fast", "best"]))
def test_sentences_come_back_as_given_whatever_their_order(orderer, sentences, random, quality):
    found = orderer.order(sentences, quality)
    assert sorted(found.order) == list(range(len(sentences)))
    assert found.sentences == [sentences[place] for place in found.order]
    assert 0 < found.confidence <= 1
    assert (
        orderer.order(random.sample(sentences, len(sentences)), quality).sentences
        == found.sentences
    )


@torch.no_grad()
def probability(model, sentences, order, views):
    """Without a cache or a beam: each shuffle's logits for the whole order at once."""
    logits = []
    for view in views:
        source = model.format.source(arrange(sentences, view))
        names = [source.number_ids[view.index(i)] for i in range(len(sentences))]
        given = torch.tensor([model.format.decoder_prefix + [names[i] for i in order[:-1]]])
        outputs = model.decode(given, model.encode_sources([source]))[0][
            0, len(model.format.decoder_prefix) - 1 :
        ]
        logits.append(model.logits(outputs)[:, names].log_softmax(dim=1))
    mean = torch.stack(logits).mean(dim=0)
    return sum(mean[i, list(order[i:])].log_softmax(0)[0] for i in range(len(order))).exp().item()


def test_a_wide_beam_finds_the_likeliest_order_and_a_narrow_one_the_greedy(model):
    exact = load_folder(model, "cpu", "fp32")
    for sentences in (STORIES[i][:2] + STORIES[i + 1][:2] for i in range(3)):
        views = [[0, 1, 2, 3], permutation(4, "view", 1, sentences)]
        each = {
            order: probability(exact, sentences, order, views) for order in permutations(range(4))
        }
        [wide] = beam_search(exact, [Query(sentences, {})], width=24, shuffles=2)
        [[narrow]] = beam_search(exact, [Query(sentences, {})], width=1)
        assert tuple(wide[0].order) == max(each, key=each.get)
        assert {tuple(h.order): h.probability for h in wide} == pytest.approx(each, rel=1e-3)
        assert narrow.order == constrained(exact, [exact.format.source(sentences)])[0].order


@pytest.fixture(scope="module")
def exact(model):
    """An orderer in fp32, whose probabilities can be compared closely."""
    orderer = rebart.load(model, "cpu")
    orderer.model = load_folder(model, "cpu", "fp32")
    return orderer


FOUR = STORIES[0][:2] + STORIES[1][:2]


@settings(max_examples=15)
@given(st.lists(st.lists(TEXTS, min_size=1, max_size=6), min_size=2, max_size=4), st.randoms())
def test_a_documents_beam_does_not_depend_on_the_others_in_its_batch(exact, documents, random):
    def held(size):
        count = random.randint(0, min(size, 2))
        return dict(zip(*(random.sample(range(size), count) for _ in "ab"), strict=True))

    queries = [Query(units, held(len(units))) for units in documents]
    for query, beam in zip(queries, beam_search(exact.model, queries, 4, 2), strict=True):
        [alone] = beam_search(exact.model, [query], 4, 2)
        assert {tuple(h.order): h.probability for h in beam} == pytest.approx(
            {tuple(h.order): h.probability for h in alone}, rel=1e-3
        )


@pytest.fixture(scope="module")
def every_order(exact):
    views = [canonical_order(FOUR)]
    return {order: probability(exact.model, FOUR, order, views) for order in permutations(range(4))}


def test_each_draft_gets_the_probability_of_its_order(exact, every_order):
    given = {order: math.exp(exact.log_probability(arrange(FOUR, order))) for order in every_order}
    assert given == pytest.approx(every_order, rel=1e-3)
    assert sum(given.values()) == pytest.approx(1, abs=1e-4)


def test_a_true_text_is_mostly_likelier_than_its_reverse(orderer):
    texts = [arrange(puzzle.sentences, puzzle.gold) for puzzle in OWN_PUZZLES[:20]]
    assert sum(orderer.log_probability(t) > orderer.log_probability(t[::-1]) for t in texts) > 15


@pytest.mark.parametrize("hold", [{}, {2: 0}, {0: -1}, {1: 1, -1: 2}, {3: 0, 2: 1, 1: 2, 0: 3}])
def test_the_top_orders_are_the_likeliest_that_keep_the_held_sentences(exact, every_order, hold):
    allowed = {
        o: p for o, p in every_order.items() if all(o[at] == i % 4 for i, at in hold.items())
    }
    expected = sorted(allowed, key=allowed.get, reverse=True)[:12]
    found = exact.top_orders(FOUR, k=12, hold=hold)
    assert [tuple(each.order) for each in found] == expected
    assert [each.sentences for each in found] == [arrange(FOUR, order) for order in expected]
    assert [each.probability for each in found] == pytest.approx(
        [allowed[order] / sum(allowed.values()) for order in expected], rel=1e-3
    )


def test_a_repeated_sentence_gives_each_text_once_and_loses_no_probability(exact):
    sentences = [FOUR[0], FOUR[1], FOUR[0], FOUR[2]]
    found = exact.top_orders(sentences, k=20)
    assert sorted(tuple(each.sentences) for each in found) == sorted(set(permutations(sentences)))
    assert sum(each.probability for each in found) == pytest.approx(1, abs=1e-4)
    assert [math.exp(exact.log_probability(each.sentences)) for each in found] == pytest.approx(
        [each.probability for each in found], rel=1e-3
    )


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_copies_of_a_sentence_do_not_lower_the_confidence(exact, quality):
    assert exact.order([FOUR[0]] * 3, quality).confidence == pytest.approx(1)
    found = exact.order([FOUR[0], FOUR[1], FOUR[0]], quality)
    expected = math.exp(exact.log_probability(found.sentences, quality))
    assert found.confidence == pytest.approx(expected, rel=1e-3)


@settings(max_examples=20)
@given(st.lists(TEXTS, min_size=1, max_size=7), st.randoms(), st.sampled_from(["fast", "best"]))
def test_held_sentences_stand_where_they_are_held(orderer, sentences, random, quality):
    places, count = range(len(sentences)), random.randint(1, len(sentences))
    hold = dict(zip(random.sample(places, count), random.sample(places, count), strict=True))
    found = orderer.order(sentences, quality, hold)
    assert sorted(found.order) == list(places)
    assert all(found.order[position] == index for index, position in hold.items())
    assert 0 < found.confidence <= 1


def test_a_long_document_holds_sentences_too_but_has_no_probabilities(orderer):
    units = [sentence for story in STORIES[:12] for sentence in story]
    with pytest.warns(UserWarning, match="subsets"):
        found = orderer.order(units, hold={5: -1, 7: 0, 9: 3})
    assert sorted(found.order) == list(range(len(units)))
    assert (found.order[0], found.order[3], found.order[-1]) == (7, 9, 5)
    for method in (orderer.top_orders, orderer.log_probability):
        with pytest.raises(rebart.UserError, match="limit for probabilities is 40"):
            method(units)


@pytest.mark.parametrize(
    ("hold", "cause"),
    [
        ({3: 0}, "no place 3"),
        ({0: -4}, "no place -4"),
        ({0: 0, 1: 0}, "two at one"),
        ({2: 0, -1: 1}, "two places"),
        ([0], "must map"),
        (0, "must map"),
        ({"a": 0}, "must map"),
    ],
)
def test_a_hold_that_cannot_be_kept_is_refused_before_any_model_is_loaded(hold, cause):
    with pytest.raises(rebart.UserError, match=cause):
        rebart.order(["a", "b", "c"], model="nowhere", hold=hold)


def test_a_brief_input_gets_the_same_answer_from_the_command_and_from_python(cli, model, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(FOUR))
    row = json.loads(cli("order", tmp_path / "a.txt", "--model", model, "--format", "jsonl").out)
    found = rebart.order(FOUR, model=model)
    assert (row["order"], row["confidence"]) == (found.order, float(f"{found.confidence:.4g}"))


def test_the_commands_hold_rank_and_weigh_as_the_functions_do(cli, model, orderer, tmp_path):
    drafts = [FOUR, FOUR[::-1]]
    (tmp_path / "a.txt").write_text("\n\n".join(map("\n".join, drafts)))

    def rows(command, *flags):
        done = cli(command, tmp_path / "a.txt", "--model", model, "--format", "jsonl", *flags)
        return [json.loads(line) for line in done.out.splitlines()]

    held = rows("order", "--hold", "2=0", "--hold", "-1")
    assert [(row["order"][0], row["order"][-1]) for row in held] == [(2, 3)] * 2
    top = rows("order", "--top", 2, "--hold", 0)
    expected = [each for draft in drafts for each in orderer.top_orders(draft, 2, hold={0: 0})]
    assert [row["rank"] for row in top] == [1, 2, 1, 2]
    assert [row["sentences"] for row in top] == [each.sentences for each in expected]
    assert [row["probability"] for row in top] == pytest.approx(
        [each.probability for each in expected], rel=1e-3
    )
    assert [row["log_probability"] for row in rows("probability")] == pytest.approx(
        [orderer.log_probability(draft) for draft in drafts], abs=1e-3
    )
    blocks = cli("order", tmp_path / "a.txt", "--model", model, "--top", 2, "--hold", 0).out
    assert [b.splitlines()[1:] for b in blocks.split("\n\n")] == [e.sentences for e in expected]


def test_the_probability_of_a_shortened_document_has_a_note(cli, model, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(["kite " * 900, "sled " * 900]))
    done = cli("probability", tmp_path / "a.jsonl", "--model", model, "--format", "jsonl")
    assert "a part" in done.err
    assert "a part" in json.loads(done.out)["note"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["first"], "INDEX"), (["0=1", "--hold", "0=2"], "two places"), (["4"], "line 2 has 2 units")],
)
def test_a_bad_hold_prints_nothing(refused, tmp_path, flags, cause):
    (tmp_path / "a.jsonl").write_text(json.dumps([*"abcde"]) + '\n["a", "b"]')
    assert cause in refused("order", tmp_path / "a.jsonl", "--model", "nowhere", "--hold", *flags)


def test_which_copy_of_a_sentence_is_held_makes_no_difference(orderer):
    units = [*(f"Ada {i} slept." for i in range(40)), "Amen.", "Amen."]
    first, second = (next(orderer.order_many([units], hold={copy: 7})) for copy in (40, 41))
    assert (first.sentences, first.confidence) == (second.sentences, second.confidence)
    assert (first.order[7], second.order[7]) == (40, 41)


@pytest.mark.parametrize("hold", [None, {0: 0}])
@pytest.mark.parametrize("size", [30, 31])
def test_subsets_take_over_above_thirty_units(orderer, size, hold):
    [found] = orderer.order_many([[f"Ada {i} slept." for i in range(size)]], hold=hold)
    assert ("subsets" in (found.note or "")) == (size == 31)


@pytest.mark.parametrize("free", [0, 1, 2])
def test_the_confidence_in_a_long_document_is_about_its_free_units(orderer, free):
    units = [f"Ada {i} slept." for i in range(45)]
    [found] = orderer.order_many([units], hold={i: i for i in range(free, 45)})
    assert found.order[free:] == list(range(free, 45))
    assert found.confidence >= 0.999 / math.factorial(free)


def sort_around_holds(query, backwards):
    units, hold = query
    assert len(units) <= 20 + min(len(hold), 5)
    free = iter(
        sorted(set(range(len(units))) - set(hold), key=units.__getitem__, reverse=backwards)
    )
    held = {at: unit for unit, at in hold.items()}
    return ScoredOrder(
        [held[at] if at in held else next(free) for at in range(len(units))], 1, 0, ()
    )


@pytest.mark.parametrize("held", [[], [0], [-1], [5], [0, 1, 20, -1], range(0, 16, 2)], ids=str)
@pytest.mark.parametrize("size", [31, 41, 100, 300])
def test_subsets_that_are_ordered_right_give_nearly_the_right_whole(size, held):
    """Given holds, this model needs one in each random subset, or it runs that backwards."""
    needs_a_hold = iter([bool(held), False, False, False])

    def sort_each(queries):
        needed = next(needs_a_hold)
        return [sort_around_holds(query, needed and not query.hold) for query in queries]

    positions = permutation(size, "any")
    hold = {positions.index(at % size): at % size for at in held}
    query = Query([f"{at:03}" for at in positions], hold)
    order = order_long_documents([query], sort_each, Subsets())[0].order
    assert sorted(order) == list(range(size))
    assert all(order[at] == unit for unit, at in hold.items())
    assert kendall_tau(range(size), arrange(positions, order)) > 0.9


def test_one_note_does_not_hide_another(cli, model, tmp_path):
    long, many = ["kite " * 900, "sled " * 900], [f"Ada {i} slept." for i in range(31)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, [*[long] * 7, many, many + long])))
    done = cli("order", tmp_path / "a.jsonl", "--model", model, "--format", "jsonl")
    notes = [json.loads(line)["note"] for line in done.out.splitlines()[-3:]]
    kinds = [("a part" in note, "subsets" in note) for note in notes]
    assert kinds == [(True, False), (False, True), (True, True)]
    assert f"line 8: the document {notes[1]}" in done.err
    assert f"2 more, each of which {notes[0]}" in done.err


@pytest.mark.parametrize(
    ("units", "note"),
    [
        ([s for story in STORIES[:12] for s in story], "subsets"),
        (["kite " * 900, "sled " * 900], "a part"),
    ],
    ids=["many", "long"],
)
def test_a_long_document_is_ordered_and_the_user_is_told(orderer, units, note):
    with pytest.warns(UserWarning, match=note):
        forwards, backwards = orderer.order(units), orderer.order(units[::-1])
    assert sorted(forwards.sentences) == sorted(units)
    assert forwards.sentences == backwards.sentences


@pytest.mark.parametrize("units", [[], "One text.", [1, 2], None, ["a"] * 301, ["a", "\ud800"]])
def test_bad_input_is_refused_before_any_model_is_loaded(units):
    with pytest.raises(rebart.UserError, match="The document"):
        rebart.order(units, model="nowhere")


def test_the_names_of_fields_are_not_taken_for_sentences(orderer):
    rows = Dataset.from_dict({"id": ["a", "b"], "sentences": STORIES[:2]})
    for fields in (rows[0], {"sentences": FOUR}, pd.DataFrame({"id": [*"abcd"], "text": FOUR})):
        for call in (rebart.order, orderer.order, orderer.top_orders, orderer.log_probability):
            with pytest.raises(rebart.UserError, match="give the field"):
                call(fields)
    with pytest.raises(rebart.UserError, match="give the field"):
        list(orderer.order_many(rows))
    assert list(orderer.order_many(rows["sentences"])) == list(orderer.order_many(STORIES[:2]))
    assert orderer.order(pd.Series(FOUR, index=[*"abcd"])) == orderer.order(FOUR)


def test_loading_changes_nothing_in_the_callers_process(model, tmp_path):
    stock = new_model()
    stock.backbone.save_pretrained(tmp_path / "backbone")
    stock.format.tokenizer.save_pretrained(tmp_path / "backbone")
    card = read_card(shutil.copytree(model, tmp_path / "model"))
    card.recipe = replace(card.recipe, backbone=str(tmp_path / "backbone"))
    write_card(tmp_path / "model", card)

    def state():
        logging = transformers.logging
        random = torch.get_rng_state().tolist()
        python = dict(os.environ), gc.isenabled()
        return random, logging.get_verbosity(), logging.is_progress_bar_enabled(), python

    before = state()
    rebart.load(tmp_path / "model", "cpu").order(STORIES[0])
    assert state() == before


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_four_threads_get_the_results_of_one(orderer, quality):
    def order(puzzle):
        return orderer.order(puzzle.sentences, quality)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(order, OWN_PUZZLES)) == list(map(order, OWN_PUZZLES))


def test_an_orderer_is_pickled_and_hashed_by_its_folders_content(model, tmp_path):
    first = rebart.load(with_markers(model, tmp_path, 0.0), "cpu")
    pickled, rows = pickle.dumps(first), Dataset.from_dict({"sentences": STORIES[:3]})
    assert len(pickled) < 1000
    assert pickle.loads(pickled).order(STORIES[0]) == first.order(STORIES[0])

    def mapped(orderer):
        return rows.map(lambda row: {"order": orderer.order(row["sentences"]).order})

    assert list(mapped(first)["order"]) == [first.order(story).order for story in STORIES[:3]]
    second = rebart.load(with_markers(model, tmp_path, 0.1), "cpu")
    assert Hasher.hash(first) != Hasher.hash(second)
    with pytest.raises(rebart.UserError, match="has changed"):
        pickle.loads(pickled)


def test_one_unit_needs_no_model():
    assert rebart.order([" As it is "]) == rebart.Ordering([0], [" As it is "], 1.0)


def test_a_spreadsheet_is_ordered(cli, model, orderer, tmp_path):
    rows = [["ID", "Text"], *([p.id, " ".join(p.sentences)] for p in OWN_PUZZLES[:3])]
    (tmp_path / "sheet.csv").write_text(sheet(rows, ";"), encoding="utf-16")
    expected = [each.sentences for each in orderer.order_many(p.sentences for p in OWN_PUZZLES[:3])]
    command = ["order", tmp_path / "sheet.csv", "--model", model]
    assert cli(*command).out == "\n\n".join(map("\n".join, expected)) + "\n"
    found = [json.loads(line) for line in cli(*command, "--format", "jsonl").out.splitlines()]
    assert [list(row) for row in found] == [["id", "order", "sentences", "confidence"]] * 3
    assert [(row["id"], row["sentences"]) for row in found] == [
        (puzzle.id, sentences) for puzzle, sentences in zip(OWN_PUZZLES, expected, strict=False)
    ]


def test_the_authors_file_is_ordered_from_standard_input_and_scored(cli, model, orderer, tmp_path):
    rows = (
        json.dumps({"shuf_sents": p.sentences, "orig_sents": [*map(str, p.gold)]})
        for p in OWN_PUZZLES
    )
    command = [
        sys.executable,
        "-m",
        "rebart",
        "order",
        "-",
        "--model",
        model,
        "--format=jsonl",
        "--device=cpu",
    ]
    (tmp_path / "out").write_bytes(subprocess.check_output(command, input="\n".join(rows).encode()))
    assert json.loads(cli("score", tmp_path / "out", "--json").out)["tau"] == tau_of(orderer)


def test_a_bad_last_line_prints_nothing(refused, model, tmp_path):
    (tmp_path / "a.jsonl").write_text('["a", "b"]\n' * 500 + json.dumps(["a"] * 301))
    assert "line 501 has 301 units" in refused("order", tmp_path / "a.jsonl", "--model", model)


def test_no_output_goes_into_its_input(refused, cli, stories, model, tmp_path):
    shutil.copy(stories, tmp_path / "a.txt")
    with (tmp_path / "a.txt").open("a") as appended:
        command = [sys.executable, "-m", "rebart", "order", tmp_path, "--model", model]
        assert subprocess.run(command, stdout=appended).returncode == 2
    for out in (tmp_path / "a.txt", tmp_path / "model", model):
        assert "another --out" in refused("train", tmp_path, "--out", out, *QUICK)
    assert (tmp_path / "a.txt").read_text() == stories.read_text()


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("model.json", lambda old: old.replace(b'"format": 1', b'"format": 2'), "upgrade"),
        ("model.json", lambda old: old[:20], "damaged"),
        ("model.json", lambda old: old.replace(b'"lora_rank": 16', b'"lora_rank": 4'), "damaged"),
        ("weights.safetensors", lambda old: old[:999], "damaged"),
    ],
)
def test_a_damaged_model_is_named(refused, stories, model, tmp_path, file, change, cause):
    copy = shutil.copytree(model, tmp_path / "copy")
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    assert cause in refused("order", stories, "--model", copy)


@pytest.mark.parametrize("named", [True, False], ids=["one's own", "the released"])
def test_training_goes_on_from_a_model(cli, stories, model, tmp_path, monkeypatch, named):
    monkeypatch.setattr("rebart.cli.train.RELEASED_MODEL", tmp_path if named else model)
    start = ["--model", model] if named else []
    done = cli("train", stories, "--out", tmp_path / "next", *start, "--documents", 8)
    before = done.out.splitlines()[1]
    assert before.startswith("before")
    assert float(before.split("tau")[1].split()[0]) > 0.2


@pytest.mark.parametrize(
    ("named", "options", "rate"),
    [(True, [], 7e-5), (False, [], 2e-4), (False, ["--learning-rate", 3e-5], 3e-5)],
)
def test_the_released_models_last_learning_rate_is_not_handed_on(
    cli, stories, tmp_path, monkeypatch, named, options, rate
):
    first, short = tmp_path / "first", ["--documents", 8]
    cli("train", stories, "--out", first, *QUICK[:2], *short, "--learning-rate", 7e-5)
    monkeypatch.setattr("rebart.cli.train.RELEASED_MODEL", tmp_path if named else first)
    start = ["--model", first] if named else []
    cli("train", stories, "--out", tmp_path / "next", *start, *short, *options)
    recipe = read_card(tmp_path / "next").recipe
    assert recipe.learning_rate == rate
    assert named or recipe.marker_learning_rate in (None, rate)


@pytest.fixture
def stopped(cli, monkeypatch):
    """Run `rebart train` up to its first checkpoint, and do `meanwhile` there."""

    def call(*arguments, meanwhile=lambda: None):
        save = fitting.save_checkpoint

        def save_and_stop(*state):
            save(*state)
            meanwhile()
            raise MemoryError

        with monkeypatch.context() as stopping:
            stopping.setattr(fitting, "CHECKPOINT_SECONDS", 0)
            stopping.setattr(fitting, "save_checkpoint", save_and_stop)
            assert "Memory ran out during" in cli("train", *arguments).err

    return call


def test_a_stopped_training_resumes(cli, stopped, stories, tmp_path):
    cli("train", stories, "--out", tmp_path / "whole", *QUICK)
    stopped(stories, "--out", tmp_path / "parts", *QUICK)
    assert "Resuming" in cli("train", stories, "--out", tmp_path / "parts", *QUICK).err
    whole, parts = (tmp_path / name / "weights.safetensors" for name in ("whole", "parts"))
    assert whole.read_bytes() == parts.read_bytes()


def test_a_second_training_into_one_folder_is_refused(cli, stopped, stories, tmp_path):
    arguments, said = (stories, "--out", tmp_path, *QUICK), []
    stopped(*arguments, meanwhile=lambda: said.append(cli("train", *arguments).err))
    assert "Another command is writing" in said[0]


def with_markers(model, copy, value):
    shutil.copytree(model, copy, dirs_exist_ok=True)
    weights = load_file(model / "weights.safetensors")
    weights["markers"] = weights["markers"].index_fill(0, torch.tensor([1]), value)
    save_file(weights, copy / "weights.safetensors")
    return copy


def test_a_checkpoint_is_not_resumed_from_a_changed_model(cli, stopped, stories, model, tmp_path):
    arguments = (stories, "--out", tmp_path / "out", "--model", tmp_path / "start", *QUICK[2:])
    with_markers(model, tmp_path / "start", 0.0)
    stopped(*arguments)
    with_markers(model, tmp_path / "start", 0.1)
    done = cli("train", *arguments)
    assert (done.status, "Resuming" in done.err) == (0, False)


@pytest.mark.parametrize(("value", "cause"), [(torch.nan, "holds NaN"), (3e38, "not finite")])
@pytest.mark.parametrize("quality", ["fast", "best"])
def test_weights_that_give_no_scores_are_refused(model, tmp_path, value, cause, quality):
    with pytest.raises(rebart.UserError, match=cause):
        rebart.load(with_markers(model, tmp_path, value), "cpu").order(STORIES[0], quality)


def test_a_models_path_may_start_at_the_home_folder(model, orderer, monkeypatch):
    monkeypatch.setenv("HOME", str(model.parent))
    assert rebart.order(STORIES[0], model="~/model").order == orderer.order(STORIES[0]).order


def test_a_document_in_other_case_or_spacing_is_a_repeat(cli, tmp_path):
    forms = (str, str.upper, "{} ".format)
    rows = (json.dumps([form(f"Up {i}."), form("On.")]) for i in range(20) for form in forms)
    (tmp_path / "a.jsonl").write_text("\n".join(rows))
    done = cli("train", tmp_path / "a.jsonl", "--out", tmp_path / "out", *QUICK)
    assert "Training on 18 documents, with 2 held out" in done.err


def test_shuffled_documents_of_unknown_order_are_not_trained_on(refused, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"shuf_sents": ["On.", "Up."], "orig_sents": []}')
    assert "true order" in refused("train", tmp_path / "a.jsonl", "--out", tmp_path / "out", *QUICK)


@pytest.mark.parametrize("label", ["{}. ", "Step {}: ", "({}) "])
def test_python_hides_a_series_of_labels_and_returns_them(model, orderer, label):
    labelled = [label.format(i + 1) + sentence for i, sentence in enumerate(FOUR)]
    plain, found = orderer.order(FOUR), rebart.order(labelled, model=model)
    assert found == replace(plain, sentences=arrange(labelled, plain.order))
    assert orderer.top_orders(labelled) == [
        replace(each, sentences=arrange(labelled, each.order)) for each in orderer.top_orders(FOUR)
    ]
    assert orderer.log_probability(labelled) == orderer.log_probability(FOUR)
    reading_them = pickle.loads(pickle.dumps(rebart.load(model, hide_labels=False)))
    assert reading_them.log_probability(labelled) != orderer.log_probability(FOUR)


def test_what_the_command_is_told_to_read_as_text_reaches_the_model(cli, model, tmp_path):
    lines = [f"Step {i}: {sentence}" for i, sentence in enumerate(FOUR, start=1)]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    flags = ("--model", model, "--layout", "prose", "--format", "jsonl")
    row = json.loads(cli("probability", tmp_path / "a.txt", *flags).out)
    expected = rebart.load(model, hide_labels=False).log_probability(lines)
    assert row["log_probability"] == round(expected, 4)


def test_json_output_returns_each_sentences_label(cli, model, tmp_path):
    labelled = dict(zip(("C.", "A.", "B."), STORIES[0], strict=False))
    (tmp_path / "a.txt").write_text("\n".join(map(" ".join, labelled.items())))
    row = json.loads(cli("order", tmp_path / "a.txt", "--model", model, "--format", "jsonl").out)
    assert dict(zip(row["labels"], row["sentences"], strict=True)) == labelled


def test_show_reads_what_order_wrote_for_shuffled_documents(cli, model, tmp_path):
    texts = [arrange(puzzle.sentences, puzzle.gold) for puzzle in OWN_PUZZLES[:8]]
    (tmp_path / "texts.txt").write_text("\n\n".join(map("\n".join, texts)))
    (tmp_path / "shuffled.jsonl").write_text(cli("shuffle", tmp_path / "texts.txt").out)
    ordered = cli("order", tmp_path / "shuffled.jsonl", "--model", model, "--format", "jsonl")
    (tmp_path / "ordered.jsonl").write_text(ordered.out)
    shown = cli("show", tmp_path / "ordered.jsonl").out
    true = re.findall(r"True order\n(.*?)\nPredicted", shown, re.DOTALL)
    assert [[line[6:] for line in each.splitlines()] for each in true] == texts


def test_probabilities_come_in_batches_too(exact, every_order):
    drafts = (arrange(FOUR, order) for order in every_order)
    found = [math.exp(each) for each in exact.log_probabilities(drafts)]
    assert found == pytest.approx(list(every_order.values()), rel=1e-3)


@pytest.mark.parametrize("command", ["order", "probability"])
def test_json_output_keeps_a_rows_other_fields(cli, model, tmp_path, command):
    others = {"Source URL": "a", "tags": ["b"], "year": None}
    (tmp_path / "a.jsonl").write_text(json.dumps({"ID": 7, "Text": " ".join(FOUR)} | others))
    (tmp_path / "a.csv").write_text(sheet([["text", "Source URL"], [" ".join(FOUR), "a"]]))
    first, second = (
        json.loads(cli(command, tmp_path / name, "--model", model, "--format", "jsonl").out)
        for name in ("a.jsonl", "a.csv")
    )
    assert others.items() <= first.items()
    assert (first["id"], second["Source URL"]) == ("7", "a")
    assert not {"ID", "Text", "text"} & {*first, *second}


def test_a_stale_gold_is_not_passed_on(cli, model, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"sentences": FOUR, "gold": [3, 1, 0, 2]}))
    command = ("order", tmp_path / "a.jsonl", "--model", model, "--format", "jsonl")
    (tmp_path / "a.jsonl").write_text(cli(*command).out)
    assert list(json.loads(cli(*command).out)) == ["id", "order", "sentences", "confidence"]
