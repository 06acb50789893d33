"""The best order that a beam search finds, when several shuffles of the input have to agree.

At each step, a sentence's score is the mean of its log-probabilities under the shuffles.
"""

from collections.abc import Sequence

import torch

from rebart.data.documents import arrange, permutation
from rebart.models.decoding import Ordered
from rebart.models.network import ReBart


@torch.no_grad()
def agree(model: ReBart, sentences: Sequence[str], shuffles: int, beam: int) -> Ordered:
    """The first shuffle is the input as it is. Call it inside `decoding.ready`."""
    size, device = len(sentences), model.hardware.device
    views = [list(range(size))]
    views += [permutation(size, "view", view, list(sentences)) for view in range(1, shuffles)]
    sources = [model.format.source(arrange(sentences, view)) for view in views]
    names = [  # by shuffle, the token that stands for each sentence
        [source.numbers[view.index(sentence)] for sentence in range(size)]
        for source, view in zip(sources, views, strict=True)
    ]
    numbers, (states, mask) = torch.tensor(names, device=device), model.encode(sources)
    tokens, cache = torch.tensor([model.format.prompt] * shuffles, device=device), None
    paths = torch.zeros(1, 0, dtype=torch.long, device=device)
    totals, used = torch.zeros(1, device=device), torch.zeros(1, size, device=device).bool()
    for step in range(size - 1):  # the rows are each beginning under each shuffle
        width = len(paths)
        outputs, cache = model.decode(
            tokens, states.repeat(width, 1, 1), mask.repeat(width, 1), cache
        )
        logits = model.logits_of(numbers.repeat(width, 1), outputs[:, -1])
        # A softmax ignores each shuffle's constant, so its logits serve as its log-probabilities.
        scores = logits.view(width, shuffles, size).mean(dim=1).masked_fill(used, -torch.inf)
        reached = (totals[:, None] + scores.log_softmax(dim=1)).flatten()
        totals, best = reached.topk(min(beam, width * (size - step)))
        parents, chosen = best // size, best % size
        paths = torch.cat([paths[parents], chosen[:, None]], dim=1)
        used = used[parents].scatter(1, chosen[:, None], True)
        cache.reorder_cache(
            (parents[:, None] * shuffles + torch.arange(shuffles, device=device)).flatten()
        )
        tokens = numbers[:, chosen].T.reshape(-1, 1)
    order = [*paths[0].tolist(), int(used[0].int().argmin())]
    return Ordered(order, float(totals[0].exp()), parted=False)
