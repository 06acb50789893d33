"""A second target for a model that writes numbers: the ordered text itself.

    numbers:  </s> <s>      1 0
    text:     </s> <s> <s>  Omar lost his keys. He called a locksmith.

Both are decoded from one encoder pass. An extra `<s>` (for T5, `<pad>`) at the end of the decoder's
prefix tells it to write text. The text is never generated: its likelihood is a second opinion on a
proposed order.
"""

from collections.abc import Sequence

from torch import Tensor

from rebart.models.formats import Source
from rebart.models.network import Encoded, ReBart


def joint_loss(model: ReBart, sources: Sequence[Source], targets: Sequence[list[int]]) -> Tensor:
    """The numbers' summed loss, plus `text_weight` times that of the text in the same order.

    Once a sentence is begun, copying the rest of it costs almost nothing. So both sums are mostly
    the cost of choosing each next sentence, and a weight of 1 should count them about alike.
    """
    encoded = model.encode(sources)
    orders = list(map(Source.places, sources, (target[:-1] for target in targets)))  # no end token
    numbers = model.losses(encoded, model.format.decoder_prefix, targets)
    return (numbers + model.recipe.text_weight * text_losses(model, sources, encoded, orders)).sum()


def text_losses(
    model: ReBart, sources: Sequence[Source], encoded: Encoded, orders: Sequence[list[int]]
) -> Tensor:
    """The negative log-likelihood (batch,) of each source's sentences, written in its order."""
    prefix = model.format.decoder_prefix
    texts = list(map(model.format.text, sources, orders))
    return model.losses(encoded, prefix + prefix[-1:], texts)
