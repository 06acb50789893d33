"""What a run cost, from its record, or roughly what it will cost, from its corpus's census."""

from contextlib import suppress
from dataclasses import dataclass

from rebart.experiments.plan import census_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import (
    CensusRecord,
    FineTuningRecord,
    MixtureRecord,
    Record,
    SplitCensus,
    conflicts,
    differences,
)
from rebart.experiments.runs import Exam, FineTuning, Mixture, Run
from rebart.experiments.store import DamagedRecord, Store

TOKENS_PER_WORD = 1.2
FRAME_TOKENS = 4  # <s> [shuffled] ... [orig] </s>
PREDICTING_SPEEDUP = 2.5
TEXT_SLOWDOWN = (2, 5)  # of training and of predicting, where the decoder writes every token
ARTICLES, ARTICLE_TOKENS = 500, 700
PASSES = {"fast": 1, "beam": 1.5, "agreement": 4, "best": 12}


@dataclass(frozen=True)
class Cost:
    tokens: int | None  # source tokens, trained on and predicted
    seconds: float | None
    measured: bool

    @property
    def size(self) -> str:
        if self.tokens is None:
            return "-"
        thousands = self.tokens / 1000
        amount = f"{thousands:.0f}K" if thousands < 1000 else f"{thousands / 1000:,.1f}M"
        return f"{'' if self.measured else 'about '}{amount} tokens"

    @property
    def time(self) -> str:
        if self.seconds is None:
            return "a few minutes at most"
        return f"{'' if self.measured else 'about '}{duration(self.seconds)}"

    def __str__(self) -> str:
        return self.time if self.tokens is None else f"{self.size}, {self.time}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3 * 3600 else f"{seconds / 3600:.0f} h"


def standing(run: Run, store: Store) -> tuple[str, Cost]:
    """Whether a run is done, missing, outdated or damaged, and its cost."""
    try:
        record = store.read(run.name)
    except DamagedRecord:
        return "damaged", estimated_cost(run, store)
    if record and not differences(record, run):
        return "done", measured_cost(record)
    return "outdated" if record else "missing", estimated_cost(run, store)


def measured_cost(record: Record) -> Cost:
    if isinstance(record, MixtureRecord):
        return Cost(sum(part.source_tokens for part in record.work), record.seconds, measured=True)
    if not isinstance(record, FineTuningRecord):
        return Cost(None, record.seconds, measured=True)
    predicted = sum(report.source_tokens for report in record.evaluations.values())
    return Cost(record.training.source_tokens + predicted, record.seconds, measured=True)


def estimated_cost(run: Run, store: Store) -> Cost:
    if isinstance(run, Mixture):
        return _estimate(*_mixture_tokens(run, store), store)
    if not isinstance(run, FineTuning) or not (train := _splits(run.corpus, store).get("train")):
        return Cost(None, None, measured=False)
    trained = run.recipe.documents_seen(train.documents) * _tokens_per_document(train)
    predicted = 0.0
    for evaluation in run.evaluations:
        if split := _splits(evaluation.corpus, store).get(evaluation.split):
            documents = min(split.documents, evaluation.sample or split.documents)
            predicted += documents * _tokens_per_document(split)
    slowdown = TEXT_SLOWDOWN if run.recipe.output == "text" else (1, 1)
    return _estimate(trained, predicted, store, slowdown)


def _mixture_tokens(run: Mixture, store: Store) -> tuple[float, float]:
    """Trained on, and predicted. Wikipedia has no census, so its sizes are rough."""
    splits = {corpus: _splits(corpus, store) for corpus in run.corpora}

    def tokens(corpus: str, name: str, documents: int | None) -> float:
        if split := splits[corpus].get(name):
            return (documents or split.documents) * _tokens_per_document(split)
        return (documents or ARTICLES) * ARTICLE_TOKENS

    def examined(exam: Exam) -> float:
        return min(tokens(exam.corpus, exam.split, count) for count in (exam.sample, None))

    kept, taken = _already_done(run, store)
    own = run.stages[max(kept, run.branch.after if run.branch else 0) :]
    draws = (draw for stage in own for draw in stage.draws.items())
    trained = sum(tokens(corpus, "train", count) for corpus, count in draws)
    return trained, sum(PASSES[e.decoding] * examined(e) for e in run.exams if e not in taken)


def _already_done(run: Mixture, store: Store) -> tuple[int, list[Exam]]:
    """How many stages, and which exams, the run will take over from its earlier record."""
    earlier = None
    with suppress(DamagedRecord):
        earlier = store.continuable(run.name)
    if not earlier or conflicts(earlier, run):
        return 0, []
    return len(earlier.stages), [report.settings for report in earlier.exams.values()]


def _estimate(
    trained: float, predicted: float, store: Store, slowdown: tuple[int, int] = (1, 1)
) -> Cost:
    work = trained * slowdown[0] + predicted * slowdown[1] / PREDICTING_SPEEDUP
    return Cost(round(trained + predicted), work / store.profile.tokens_per_second, measured=False)


def _splits(corpus: str, store: Store) -> dict[str, SplitCensus]:
    """From the store's own census. Until there is one, an estimate makes do with the committed."""
    for source in (store, Store(load_profile("cpu"))):
        with suppress(DamagedRecord):
            census = source.matching(census_run(store.profile, corpus))
            if isinstance(census, CensusRecord):
                return census.splits
    return {}


def _tokens_per_document(split: SplitCensus) -> float:
    lengths = split.words_per_sentence.items()
    tokens = sum(count * (1 + words * TOKENS_PER_WORD) for words, count in lengths)
    return FRAME_TOKENS + tokens / split.documents
