import pytest
from hypothesis import given
from hypothesis import strategies as st

from rebart.method.alignment import align, count_new_words

SENTENCES = ["dr . who came .", "he sat down .", "and then he"]


def aligned(text, sentences=SENTENCES):
    return align(
        text.split(), [sentence.split() for sentence in sentences], lambda word: word == "."
    )


@given(st.permutations(range(3)))
def test_a_copy_is_read_whatever_its_punctuation(order):
    text = " ".join(SENTENCES[place] for place in order)
    assert aligned(text) == (list(order), list(order), True)


@pytest.mark.parametrize(
    ("text", "places", "copies"),
    [
        ("he sat up . dr . who went . and so he", [1, 0, 2], [-1, -1, -1, -1]),
        ("and then he dr . who came .", [2, 0], [2, 0]),
        ("he sat down . he sat down . he sat down .", [1], [1, -1, -1]),
        ("he sat down . quite so ! and then he dr . who came .", [1, 2, 0], [1, -1, 2, 0]),
        ("nothing alike", [], [-1]),
        ("", [], []),
    ],
    ids=["reworded", "one left out", "a loop", "invented", "unrelated", "empty"],
)
def test_other_text_is_matched_by_likeness(text, places, copies):
    assert aligned(text) == (places, copies, False)


def test_a_repeated_sentence_takes_both_places():
    places, _, verbatim = aligned("no . yes . no .", ["no .", "no .", "yes ."])
    assert (sorted(places), places[1], verbatim) == ([0, 1, 2], 2, True)


@pytest.mark.parametrize(
    ("text", "count"),
    [("He SAT, and came", 0), ("he he he", 0), ("", 0), ("he sat up and got up .", 3)],
)
def test_only_words_that_the_input_lacks_are_new(text, count):
    assert count_new_words(text, " ".join(SENTENCES)) == count
