import pytest

from rebart.analysis.text_scoring import capped, scores_under
from rebart.experiments.records import CappedText, Prediction
from rebart.statistics import NoEvidence

GOLD = [2, 0, 1]


def text(predicted, copies, **fields):
    verbatim = sorted(copies) == [0, 1, 2]
    fields = {"copies": copies, "verbatim": verbatim, "capped": {}} | fields
    return Prediction(id="a", gold=GOLD, predicted=predicted, **fields)


@pytest.mark.parametrize(
    ("prediction", "perfect"),
    [
        (text(GOLD, GOLD), {"strict", "loose", "repaired"}),
        (text(GOLD, [2, -1, 1]), {"loose", "repaired"}),
        (text([2, 0], [2, 0]), {"repaired"}),
        (text([0, 2, 1], [0, 2, 1]), set()),
    ],
    ids=["a copy", "one altered", "the last left out", "a wrong order"],
)
@pytest.mark.parametrize("matching", ["strict", "loose", "repaired"])
def test_what_each_matching_calls_perfect(prediction, perfect, matching):
    assert scores_under([prediction], matching)["PMR"].value == (matching in perfect)


def test_under_the_strict_rule_an_altered_sentence_loses_its_position():
    altered = text(GOLD, [2, -1, 1])  # repaired to 2 1 0
    assert scores_under([altered], "strict")["Acc (pooled)"].value == pytest.approx(1 / 3)
    assert scores_under([altered], "loose")["Acc (pooled)"].value == 1


def test_a_cap_changes_only_the_outputs_that_exceed_it():
    cut = CappedText(predicted=[2], copies=[2], verbatim=False)
    both = [text(GOLD, GOLD, capped={40: cut}), text(GOLD, GOLD)]
    assert [p.predicted for p in capped(both, 40)] == [[2], GOLD]
    assert capped(both, 120) == both


def test_an_older_record_is_scored_only_as_far_as_it_allows():
    older = [Prediction(id="a", gold=GOLD, predicted=GOLD, verbatim=False)]
    assert list(scores_under(older, "strict")) == ["Documents", "PMR"]
    assert scores_under(older, "strict")["PMR"].value == 0
    with pytest.raises(NoEvidence):
        capped(older, 40)
