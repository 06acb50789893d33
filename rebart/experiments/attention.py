"""Recording where a trained model looks as it orders one story."""

from collections.abc import Sequence

from rebart.data.documents import Document, shuffle
from rebart.experiments.records import AttentionMap, AttentionReport, Provenance, packed_lines
from rebart.files import digest
from rebart.models.attention_norms import attention_norms
from rebart.models.decoding import constrain
from rebart.models.formats import ADDED_TOKENS
from rebart.models.network import ReBart


def map_attention(
    model: ReBart, story: Sequence[str], sitting: Provenance
) -> tuple[AttentionReport, bytes]:
    form, puzzle = model.format, shuffle(Document("story", tuple(story)))
    source, size = form.source(puzzle.sentences), form.vocabulary_size
    [ordered] = constrain(model, [source])
    found = AttentionMap(
        tokens=[
            ADDED_TOKENS[token - size] if token >= size else form.tokenizer.decode(token).strip()
            for token in source.tokens
        ],
        gold=list(puzzle.gold),
        predicted=ordered.order,
        norms=attention_norms(model, source, ordered.order).double().round(decimals=3).tolist(),
    )
    content = packed_lines([found])
    return AttentionReport(story=tuple(story), sitting=sitting, checksum=digest(content)), content
