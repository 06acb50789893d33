import pytest
from hypothesis import given
from hypothesis import strategies as st

from rebart.models.alignment import align

SENTENCES = ["dr . who came .", "he sat down .", "and then he"]


def aligned(text, sentences=SENTENCES):
    return align(
        text.split(), [sentence.split() for sentence in sentences], lambda word: word == "."
    )


@given(st.permutations(range(3)))
def test_a_copy_is_read_whatever_its_punctuation(order):
    assert aligned(" ".join(SENTENCES[place] for place in order)) == (list(order), True)


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("he sat up . dr . who went . and so he", [1, 0, 2]),
        ("and then he dr . who came .", [2, 0]),
        ("he sat down . he sat down . he sat down .", [1]),
        ("he sat down . quite so ! and then he dr . who came .", [1, 2, 0]),
        ("nothing alike", []),
        ("", []),
    ],
    ids=["reworded", "one left out", "a loop", "invented", "unrelated", "empty"],
)
def test_other_text_is_matched_by_likeness(text, places):
    assert aligned(text) == (places, False)


def test_a_repeated_sentence_takes_both_places():
    places, verbatim = aligned("no . yes . no .", ["no .", "no .", "yes ."])
    assert (sorted(places), places[1], verbatim) == ([0, 1, 2], 2, True)
