import pytest
from hypothesis import given
from hypothesis import strategies as st

from rebart.readers.labels import split_labels

TEXTS = ["We go.", "We run. We hop.", "We sit.", "We eat.", "We nap.", "We wake."]
STYLES = ["{}. ", "({}) ", "({})", "[{}] ", "{}: ", "{} :\t", "{} - ", "{}\t", "Step {}: ", " {}) "]


@given(
    st.sampled_from(["1234", "PQRS", "abcd", ("I", "II", "III", "IV")]).flatmap(st.permutations),
    st.sampled_from(STYLES),
)
def test_a_series_is_split_off(counters, style):
    pairs = list(zip(TEXTS, map(style.format, counters), strict=False))
    units = split_labels([label + text for text, label in pairs])
    assert units == [(text, label.strip()) for text, label in pairs]


@pytest.mark.parametrize(
    "labels",
    [
        ["S1:", "P:", "Q:", "R:", "S:", "S6:"],
        ["1.", "P.", "Q.", "R.", "S.", "6."],
        ["Question 7:", "A.", "B.", "C."],
        ["Step 4.", "Step 3."],
        ["step 2 -", "step 1 -"],
        ["5.", "1.", "2."],
        ["", "2)", "1)"],
        ["•", "•"],
    ],
)
def test_series_as_people_write_them(labels):
    pairs = list(zip(TEXTS, labels, strict=False))
    assert split_labels([f"{label} {text}".strip() for text, label in pairs]) == pairs


@pytest.mark.parametrize(
    "sentences",
    [
        [],
        [" 1. We go. "],
        ["476: Rome falls.", "477: It rains."],
        ["Q: Who is it?", "A: Omar."],
        ["A: Hello.", "B: Hello.", "A: Goodbye."],
        ["Speaker 1: Hello.", "Speaker 2: Hello.", "Speaker 1: Goodbye."],
        ["John A. Lee came.", "John B. Kim left."],
        ["Room 1 was cold.", "Room 2 was warm."],
        ["Day 1: We go.", "Gate 2: We wait."],
        ["1.5 litres boil.", "2.5 litres cool."],
        ["1 cup of flour", "2 eggs"],
        ["U.S. troops left.", "V.I.P. guests came."],
    ],
)
def test_other_sentences_stay_as_they_are(sentences):
    assert split_labels(sentences) == [(sentence, "") for sentence in sentences]
