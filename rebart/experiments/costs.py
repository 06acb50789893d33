"""What a run cost, or roughly what it will cost."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from rebart.corpora.names import CORPORA
from rebart.experiments.plan import corpus_stats_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import CorpusStatsRecord, Record
from rebart.experiments.runs import Run, Training
from rebart.experiments.store import DamagedRecord, Store, remaining

TOKENS_PER_WORD = 1.2
UNKNOWN_SIZE = 500, 700  # documents and their tokens: Wikipedia's, roughly, which is never counted


@dataclass(frozen=True)
class Cost:
    tokens: int  # source tokens, trained on and predicted; 0 for a run that trains no network
    seconds: float
    estimated: bool = False
    known: bool = True

    @classmethod
    def of(cls, record: Record) -> "Cost":
        return cls(sum(piece.source_tokens for piece in record.work), record.total_seconds)

    @property
    def size(self) -> str:
        thousands = self.tokens / 1000
        amount = f"{thousands:.0f}K" if thousands < 1000 else f"{thousands / 1000:,.1f}M"
        return f"{'about ' * self.estimated}{amount} tokens" if self.tokens else "-"

    @property
    def time(self) -> str:
        if not self.known:
            return "unknown until counted"
        if self.estimated and not self.tokens:
            return "a few minutes at most"
        return f"{'about ' * self.estimated}{duration(self.seconds)}"

    def __str__(self) -> str:
        return f"{self.size}, {self.time}" if self.tokens else self.time


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3 * 3600 else f"{seconds / 3600:.0f} h"


def run_status(run: Run, store: Store) -> tuple[str, Cost]:
    """Whether a run is done, missing, outdated or damaged, and what it cost or will cost."""
    try:
        record = store.read(run.name)
    except DamagedRecord:
        return "damaged", estimate_cost(run, None, store)
    if record and remaining(run, record).is_only_extra:
        return "done", Cost.of(record)
    return "outdated" if record else "missing", estimate_cost(run, record, store)


def estimate_cost(run: Run, record: Record | None, store: Store) -> Cost:
    """Estimate the source tokens that are left, and their time at the profile's two rates."""
    if not isinstance(run, Training):
        return Cost(0, 0, estimated=True)
    if run.is_on_own_corpus and not _counted_size(store, run.corpus, "train"):
        return Cost(0, 0, estimated=True, known=False)
    todo = remaining(run, record)
    if todo.conflicts:
        todo = remaining(run, None)
    size = cache(partial(_split_size, store))
    rate, tokens, seconds = store.profile.tokens_per_second, 0.0, 0.0
    for stage in todo.stages:
        if run.branch and stage in run.stages[: run.branch.after]:
            continue
        recipe = stage.recipe
        draws = stage.draws or {run.corpus: recipe.documents_seen(size(run.corpus)[0])}
        trained = sum(documents * size(corpus)[1] for corpus, documents in draws.items())
        steps = sum(draws.values()) / recipe.step_size
        tokens += trained
        seconds += max(trained / rate, steps * store.profile.seconds_per_step)
    for evaluation in todo.evaluations:
        documents, length = size(evaluation.corpus, evaluation.split)
        predicted = min(documents, evaluation.sample or documents) * length
        tokens += predicted
        seconds += predicted / rate
    return Cost(round(tokens), seconds, estimated=True)


def _split_size(store: Store, corpus: str, split: str = "train") -> tuple[int, float]:
    """A split's documents and mean tokens.

    Until the store has counted the corpus, it is taken to be as large as the paper's, with
    documents as long as those behind the committed records.
    """
    if counted := _counted_size(store, corpus, split):
        return counted
    documents, tokens = _counted_size(Store(load_profile("cpu")), corpus, split) or UNKNOWN_SIZE
    if corpus in CORPORA:
        from rebart.published import published_sizes  # not at the top, as pandas is slow to import

        documents = published_sizes(corpus).get(split, documents)
    return documents, tokens


def _counted_size(store: Store, corpus: str, split: str) -> tuple[int, float] | None:
    with suppress(DamagedRecord):
        record = store.matching(corpus_stats_run(store.profile, corpus))
        if isinstance(record, CorpusStatsRecord) and (stats := record.splits.get(split)):
            lengths = stats.words_per_sentence.items()
            tokens = sum(count * (1 + words * TOKENS_PER_WORD) for words, count in lengths)
            return stats.documents, tokens / stats.documents
    return None
