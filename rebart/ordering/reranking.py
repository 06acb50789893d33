"""Reranking a beam of orders by the likelihood of their text, for a model with the text target."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from rebart.documents import arrange
from rebart.method.decoding import ScoredOrder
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
    proposals = [(row, each) for row, contenders in contested.items() for each in contenders]
    text_scores = iter(_text_log_likelihoods(model, encoded, proposals))
    reranked = list(beams)
    for row, contenders in contested.items():
        scores = [h.log_probability + TEXT_SCORE_WEIGHT * next(text_scores) for h in contenders]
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
def _text_log_likelihoods(
    model: Model, encoded: Encoded, proposals: Sequence[tuple[int, ScoredOrder]]
) -> list[float]:
    """A proposal is a row of the batch, and an order for it."""
    budget = model.training_budget  # as in training, every token of a text has logits
    sources = [each.sources[0] for _, each in proposals]

    def score() -> list[float]:
        losses = torch.zeros(len(proposals))
        for batch in budget.batches(sources):
            rows, orders = zip(*arrange(proposals, batch), strict=True)
            states = encoded.select(torch.tensor(rows, device=model.device))
            texts = [model.format.text(each.sources[0], each.order) for each in orders]
            losses[batch] = model.losses(states, model.text_prefix, pad(texts, model.device)).cpu()
        return (-losses).tolist()

    return budget.fit_in_memory(score, sources)
