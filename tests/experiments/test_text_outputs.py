"""What a record keeps of a generated text."""

from dataclasses import replace

from helpers import SHORT, new_model

from rebart.experiments.evaluation import read_text
from rebart.experiments.records import CappedText, Prediction

# Three sentences of 30 tokens each.
KITE, SLED, SEVEN = (f"{word} " * 29 + "." for word in ("kite", "sled", "7"))


def recorded(text):
    form = new_model(replace(SHORT, output="text", markers="none")).format
    tokens = form.tokenizer(text, add_special_tokens=False).input_ids
    fields = read_text(form, form.source([KITE, SLED, SEVEN]), tokens)
    line = Prediction(id="a", gold=[2, 0, 1], **fields).model_dump_json(exclude_none=True)
    assert "kite" not in line
    return Prediction.model_validate_json(line)


def test_a_cap_keeps_what_was_written_before_it():
    found = recorded(f"{SEVEN} {KITE} {SLED}")
    assert (found.predicted, found.copies, found.verbatim) == ([2, 0, 1], [2, 0, 1], True)
    assert found.capped == {40: CappedText(predicted=[2, 0], copies=[2, -1], verbatim=False)}
    assert found.new_words == 0


def test_an_altered_sentence_is_matched_but_is_no_copy():
    found = recorded(f"{SEVEN} 8 9 {KITE[5:]} {SLED} {SLED} {SLED}")
    assert (found.predicted, found.copies) == ([2, 0, 1], [2, -1, 1, -1, -1])
    assert (found.new_words, found.verbatim, list(found.capped)) == (2, False, [40, 120])
