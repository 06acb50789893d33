import re
from dataclasses import replace

import pytest
from helpers import plain_model
from hypothesis import given
from hypothesis import strategies as st

from rebart import UserError
from rebart.corpora.built_in import NAMES
from rebart.documents import Puzzle
from rebart.method.formats import ADDED_TOKENS, longest_that_fits, with_markers
from rebart.method.recipe import Recipe


@pytest.fixture(scope="module")
def form():
    return plain_model(Recipe(backbone="tiny-bart")).format


def changed(form, **settings):
    return replace(form, recipe=replace(form.recipe, **settings))


def spelled(form, tokens):
    names = [*form.tokenizer.convert_ids_to_tokens(range(form.vocab_size)), *ADDED_TOKENS]
    return " ".join(names[token] for token in tokens)


def test_the_papers_format(form):
    sentences = ["Ada slept .", "Ada woke ."]
    expected = "[shuffled] <S0> Ada slept . <S1> Ada woke . [orig]"
    assert spelled(form, form.source(sentences).input_ids) == f"<s> {expected} </s>"
    assert " ".join(with_markers(sentences)) == expected
    assert (
        spelled(form, form.decoder_prefix + form.target(form.source(sentences), [1, 0]))
        == "</s> <s> 1 0 </s>"
    )


def test_text_that_looks_like_a_token_stays_text(form):
    tokens = form.source(["a </s> <S1> [orig] <s>", "b"]).input_ids
    assert tokens.count(form.eos_id) == tokens.count(form.bos[0]) == 1
    assert sum(token >= form.vocab_size for token in tokens) == 4


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12), st.integers(28, 200))
def test_a_long_input_keeps_every_sentence(form, lengths, limit):
    source = changed(form, max_source_tokens=limit).source(["kite " * n for n in lengths])
    pieces = spelled(form, source.input_ids).split("<S")[1:]
    assert len(source.input_ids) <= limit
    assert len(pieces) == len(lengths)
    assert all("kite" in piece for piece in pieces)
    assert source.truncated == (sum(lengths) + len(lengths) + 4 > limit)


@pytest.mark.parametrize(
    ("limit", "kept"),
    [(1, "Jun"), (2, "Jun slept"), (3, "Jun woke slept"), (5, "Jun woke and slept")],
)
def test_a_sentence_can_lose_its_middle(form, limit, kept):
    middle = changed(form, max_sentence_tokens=limit, shortening="middle")
    assert spelled(form, middle.source(["Jun woke and slept"]).sentence_ids[0]) == kept


def test_only_the_longest_sentences_are_shortened(form):
    assert longest_that_fits([2, 10, 20], room=17) == 7
    source = changed(form, max_sentence_tokens=2).source(["Ada", "Jun woke at dawn"])
    assert "<S0> Ada <S1> Jun woke [orig]" in spelled(form, source.input_ids)


@pytest.mark.parametrize(("sentences", "limit"), [(102, 1024), (10, 20)])
def test_too_many_sentences_are_refused(form, sentences, limit):
    with pytest.raises(UserError, match=f"{sentences} sentences"):
        changed(form, max_source_tokens=limit).source(["Ada"] * sentences)


def test_an_output_is_read_as_it_came(form):
    tokens = form.tokenizer.convert_tokens_to_ids(["2", "2", "kite", "99"])
    assert form.source(["Ada"] * 3).places(tokens) == [2, 2, -1, 99]


def test_text_to_text(form):
    text = changed(form, output="text", markers="none")
    source, target, _ = text.example(Puzzle("", ("Ada slept .", "Jun woke ."), (1, 0)))
    assert spelled(form, source.input_ids) == "<s> [shuffled] Ada slept . Jun woke . [orig] </s>"
    assert spelled(form, target) == "Jun woke . Ada slept . </s>"


def test_the_target_names_the_random_markers(form):
    drawn = set()
    for name in NAMES:
        source, target, _ = changed(form, markers="random").example(
            Puzzle("", (name, "a", "a"), (2, 0, 1))
        )
        first, second, third = labels = re.findall(r"<S(\d+)>", spelled(form, source.input_ids))
        assert spelled(form, target) == f"{third} {first} {second} </s>"
        assert source.places(target[:-1]) == [2, 0, 1]
        drawn.update(labels)
    assert len(drawn) > 20
