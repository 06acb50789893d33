"""Reranking a beam of orders by the likelihood of their text, for a model with the text target."""

from dataclasses import replace
from itertools import chain

import torch

from rebart.documents import arrange
from rebart.method.network import Encoded, pad
from rebart.ordering.beam_search import Beam
from rebart.runtime.model import Model

TEXT_SCORE_WEIGHT = 0.5  # of the text's log-likelihood, where that of the numbers is 1
CONTENDER_SHARE = 0.05  # of the first order's probability; a less likely order is not rescored


def rerank_by_text(model: Model, encoded: Encoded, beams: list[Beam]) -> list[Beam]:
    """Rescore the likeliest orders as (log p(numbers) + weight × log p(text)) / (1 + weight).

    Their combined probability is then divided among them by a softmax of those scores.
    Scoring a text costs about as much as ordering it, so a beam with a clear winner is left alone.
    """
    contested = {row: each for row, each in enumerate(map(_contenders, beams)) if len(each) > 1}
    if not contested:
        return beams
    texts = [
        [model.format.text(o.sources[0], o.order) for o in each] for each in contested.values()
    ]
    states = encoded.select(torch.tensor(list(contested), device=model.device))
    losses = (model.text_losses or _text_losses)(model, states, texts)
    reranked = list(beams)
    for (row, contenders), its_losses in zip(contested.items(), losses, strict=True):
        pairs = zip(contenders, its_losses, strict=True)
        scores = [h.log_probability - TEXT_SCORE_WEIGHT * loss for h, loss in pairs]
        shares = (torch.tensor(scores) / (1 + TEXT_SCORE_WEIGHT)).softmax(dim=0).tolist()
        total = min(sum(h.probability for h in contenders), 1.0)
        rescored = [
            replace(h, probability=total * share)
            for h, share in zip(contenders, shares, strict=True)
        ]
        others = [h for h in beams[row] if h not in contenders]
        reranked[row] = sorted(rescored + others, key=lambda h: -h.probability)
    return reranked


def _contenders(beam: Beam) -> Beam:
    return [each for each in beam if each.probability >= CONTENDER_SHARE * beam[0].probability]


@torch.no_grad()
def _text_losses(model: Model, encoded: Encoded, texts: list[list[list[int]]]) -> list[list[float]]:
    """The loss of each of each row's texts."""
    budget = model.training_budget  # as in training, every token of a text has logits
    rows, flat = [row for row, own in enumerate(texts) for _ in own], list(chain(*texts))

    def score() -> list[list[float]]:
        losses = torch.zeros(len(flat))
        for batch in budget.batches(flat):
            states = encoded.select(torch.tensor(arrange(rows, batch), device=model.device))
            labels = pad(arrange(flat, batch), model.device)
            losses[batch] = model.losses(states, model.text_prefix, labels).cpu()
        return [part.tolist() for part in losses.split(list(map(len, texts)))]

    return budget.fit_in_memory(score, flat)
