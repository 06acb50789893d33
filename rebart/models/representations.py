"""What an untuned backbone makes of a shuffled document, before it has learnt to order any."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain

import torch
from torch import Tensor

from rebart.models.formats import Source
from rebart.models.network import ReBart


@torch.no_grad()
def sentence_vectors(model: ReBart, sources: Sequence[Source]) -> Tensor:
    """A row for each sentence: the mean of the encoder's last layer over its tokens."""
    states, _ = model.eval().encode(sources)
    first = len(model.format.opening) + 2  # past [shuffled] and a marker
    rows = []
    for own, source in zip(states.float().cpu(), sources, strict=True):
        starts = accumulate((len(piece) + 1 for piece in source.pieces), initial=first)
        spans = zip(starts, source.pieces, strict=False)
        rows += [own[start : start + len(piece)].mean(dim=0) for start, piece in spans]
    return torch.stack(rows)


@torch.no_grad()
def text_loss(model: ReBart, source: Source, order: Sequence[int]) -> float:
    """Of writing the sentences in `order`, given them as plain text, as in pre-training."""
    form = model.eval().format
    plain = replace(source, tokens=[*form.opening, *chain(*source.pieces), form.end])
    text = [*chain(*(source.pieces[place] for place in order)), form.end]
    return float(model([plain], [text]))
