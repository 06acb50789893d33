import gzip
import json
from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from helpers import DEFAULTS, papermill
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau

from rebart import UserError
from rebart.analysis.breakdowns import accuracy_after_the_first, assigned
from rebart.analysis.claims import poster as poster_claims
from rebart.analysis.claims.verdicts import above, all_of, within
from rebart.analysis.estimates import chance_scores, estimate, score_predictions
from rebart.corpora.names import CATEGORIES
from rebart.documents import Document
from rebart.experiments.execution import execute
from rebart.experiments.plan import find_run, poster_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import Point, Prediction
from rebart.metrics import score_document, score_labels, total
from rebart.poster.baselines import Centres, assign, position_classes, vector_sums
from rebart.poster.fragments import cut
from rebart.poster.vectors import Vectors, load_vectors
from rebart.published import POSTER_MODELS, published_poster
from rebart.report.parameters import PosterParameters
from rebart.report.study import open_study
from rebart.statistics import Estimate, unpaired_difference

FILM = "wikipedia_film"
POSTER_DEFAULTS = dict.fromkeys(PosterParameters.model_fields) | DEFAULTS
WORDS = ["one", "two", "three", "four", "five"]


@given(st.integers(1, 40), st.integers(0, 12))
def test_a_cut_keeps_every_sentence_in_fragments_of_like_length(size, count):
    sentences = tuple(map(str, range(size)))
    found = cut(Document("a", sentences), count)
    assert (found is None) == (count < 2 or count > size)
    if found:
        lengths = [len(fragment.split()) for fragment in found.sentences]
        assert tuple(" ".join(found.sentences).split()) == sentences
        assert (len(lengths), max(lengths) - min(lengths)) == (count, size % count > 0)


def test_the_leftover_sentence_favours_no_position():
    cuts = (cut(Document("a", (str(i),) * 6), 5).sentences for i in range(1000))
    longest = Counter(fragments.index(max(fragments, key=len)) for fragments in cuts)
    assert all(150 < longest[position] < 250 for position in range(5))


def test_a_sum_counts_known_words_whatever_their_case():
    vectors = Vectors(["a", "b", "."], np.array([[1, 0], [0, 2], [5, 5]], dtype=np.float32))
    sums, words = vector_sums(["A b, a.", "zzz"], vectors)
    assert (sums.tolist(), words.tolist()) == ([[7, 7], [0, 0]], [4, 0])


@given(st.integers(0, 10**6))
def test_the_assignment_is_the_best_order(seed):
    scores = np.random.RandomState(seed).randn(4, 4)
    best = max(permutations(range(4)), key=lambda order: scores[order, range(4)].sum())
    assert tuple(assign(scores)) == best


@given(st.integers(1, 5).flatmap(lambda size: st.permutations(range(size))))
def test_true_classes_give_back_a_document_of_any_length(gold):
    assert assign(np.eye(5)[position_classes(gold, 5)]) == gold


def test_clusters_are_matched_to_the_positions_that_they_hold():
    sums = np.array([[0.0], [10], [20]])
    assert Centres(sums).matched(sums, np.array([1, 2, 0]))(sums).argmax(1).tolist() == [1, 2, 0]


def test_labels_are_scored_as_they_are():
    placement = Prediction(id="a", gold=[2, 0, 1], predicted=[2, 0, 1], labels=[2, 2, 0])
    outcome = score_predictions([placement])[0]  # in true order the labels are 0, 2, 2
    assert (outcome.right, outcome.tau, outcome.invalid) == (2, pytest.approx(2 / 3), True)
    assert estimate(assigned([placement]), "pmr").value == 1
    assert accuracy_after_the_first([placement]).value == 0.5


@given(st.permutations(range(5)), st.permutations(range(5)))
def test_labels_that_form_an_order_have_kendalls_tau(gold, labels):
    found = score_labels(gold, labels)
    assert found.tau == pytest.approx(kendalltau(np.argsort(gold), labels).statistic)


def test_chance_is_the_mean_over_all_guesses():
    pairs = [score_document([0, 1], guess) for guess in permutations(range(2))]
    triples = [score_document([0, 1, 2], guess) for guess in permutations(range(3))]
    documents = [Prediction(id="", gold=gold, predicted=gold) for gold in ([0, 1], [0, 1, 2])]
    guessed = total(3 * pairs + triples)
    expected = {"Acc (pooled)": guessed.acc_pooled, "PMR": guessed.pmr, "τ": guessed.tau}
    assert chance_scores(documents) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["v.txt", "v.txt.gz"])
def test_vectors_are_read_in_the_dimension_of_their_file(tmp_path, name):
    content = "\ufeffé 1 2 3\r\n\n, 4 5 6 \né 7 8 9\n".encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    vectors = load_vectors(tmp_path / name)
    assert (vectors.words, vectors.values.tolist()) == (["é", ","], [[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a 1 2\nb 1\n", "line 2"),
        (b"a 1 2\nb 1 x\n", "line 2"),
        (b"a 1 nan\n", "line 1"),
        (b"400000 50\n", "line 1"),
        (b"\n", "no vector"),
        (b"\xff\xfe\x00", "binary"),
        (None, "missing"),
    ],
)
def test_a_bad_file_of_vectors_is_named(tmp_path, content, cause):
    if content:
        (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(UserError, match=rf"v\.txt.*{cause}|{cause}.*v\.txt"):
        load_vectors(tmp_path / "v.txt")


@pytest.fixture
def fit(tmp_path):
    """Fit the poster's models on the given articles, with a vector for each of WORDS."""

    def call(train, test, run_missing=None, **changes):
        (tmp_path / FILM).mkdir(exist_ok=True)
        for split, articles in {"train": train, "test": test}.items():
            lines = (json.dumps({"id": i, "sentences": own}) for i, own in enumerate(articles))
            content = gzip.compress("\n".join(lines).encode())
            (tmp_path / FILM / f"{split}.jsonl.gz").write_bytes(content)
        rows = (" ".join(map(str, [w, *row])) for w, row in zip(WORDS, np.eye(5), strict=True))
        (tmp_path / "v.txt").write_text("\n".join(rows))
        where = {"data_dir": tmp_path, "results_dir": tmp_path, "run_missing": run_missing}
        study = open_study(
            POSTER_DEFAULTS | where | {"vectors": "v.txt"} | changes, PosterParameters
        )
        return study, study.record(f"poster-{FILM}")

    return call


def predictions(study, method):
    return study.predictions(f"poster-{FILM}", f"{method}.test")


def articles(count, order=lambda: WORDS):
    return [[f"{word} x{i}" for word in order() for _ in range(2)] for i in range(count)]


def test_each_model_solves_articles_that_spell_out_their_order(fit):
    study, _ = fit(articles(30), articles(20), fragment_length=2)
    for method in POSTER_MODELS:
        assert estimate(predictions(study, method), "pmr").value == 1


def test_no_model_or_tie_break_sees_the_true_order(fit):
    unknown = [[f"y{i}z{j}" for j in range(11)] for i in range(300)]
    study, record = fit(articles(30), unknown, fragment_length=2)
    methods = [name.split("/")[1].split(".")[0] for name in record.files if ".test." in name]
    assert len(methods) == 8
    for method in methods:
        for reading in (list, assigned):
            assert abs(estimate(reading(predictions(study, method)), "tau").value) < 0.1


def test_short_articles_and_unknown_words_are_counted(fit):
    odd = [["one"] * 4, ["one"] * 9, ["one"] * 5 + ["zzz"] * 5]
    _, record = fit(articles(30), odd)
    positional, transitional = (
        record.coverage[f"{a}.test"] for a in ("positional", "transitional")
    )
    assert (positional.documents, positional.too_short) == (2, 1)
    assert (positional.without_vector, positional.without_ngram) == (2, 2)
    assert (transitional.documents, transitional.too_short, transitional.without_vector) == (
        1,
        2,
        1,
    )
    with pytest.raises(UserError, match="too short to order: lower `fragments`"):
        fit(articles(30), odd, fragments=11)


def test_other_word_vectors_are_a_warning(fit, tmp_path, capsys):
    study, _ = fit(articles(9), articles(9))
    run = poster_run(study.profile, FILM, vectors="v.txt")
    execute(run, study.store, study.options)
    assert "Warning" not in capsys.readouterr().err
    (tmp_path / "v.txt").write_text("one 1 2\ntwo 3 4")
    execute(run, study.store, study.options)
    assert "used another v.txt" in capsys.readouterr().err


def test_a_seed_in_a_name_is_added_to_the_profiles():
    profile = load_profile("smoke")
    profile = replace(profile, poster=replace(profile.poster, seed=5))
    assert find_run(profile, "poster-aan-seed1").settings.seed == 6


def test_other_settings_get_a_record_of_their_own(fit):
    with pytest.raises(UserError, match="set run_missing"):
        fit(articles(9), articles(9), run_missing=False)
    _, first = fit(articles(9), articles(9))
    study, second = fit(articles(9), articles(9), fragments=3, ngram_order=1)
    assert len({first.name, second.name, f"poster-{FILM}"}) == 3
    assert len(predictions(study, "naive-bayes")[0].gold) == 3


@pytest.mark.parametrize(
    ("name", "value"), [("fragments", 1), ("ngram_order", "two"), ("vectors", ""), ("vectors", 3)]
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(UserError, match=f"{name} cannot be {value!r}"):
        PosterParameters.read(POSTER_DEFAULTS | {name: value})


def test_the_notebook_takes_its_settings_from_papermill(tmp_path):
    options = {"profile": "smoke", "results_dir": "here", "fragments": "4", "fragment_length": "3"}
    done = papermill(tmp_path, "poster.ipynb", **options)
    assert done.returncode == 0, done.stderr
    settings = [
        json.loads(p.read_text())["settings"] for p in tmp_path.rglob("poster-*/record.json")
    ]
    assert [(s["fragments"], s["fragment_length"]) for s in settings] == [(4, 3)] * 4


def test_the_published_table_is_whole():
    table = published_poster()
    assert len(table) == 64
    assert table["wikipedia_people", "centroids", "test", "tau"] == 0.26


def test_a_verdict_needs_a_whole_interval():
    found = Estimate(2, 1, 3)
    verdicts = ["reproduced", "inconclusive", "not reproduced"]
    assert [above(found, threshold) for threshold in (0, 2, 4)] == verdicts
    assert [within(found, target, 1.5) for target in (2, 0, 5)] == verdicts
    assert [all_of(verdicts[:count]) for count in (1, 2, 3)] == verdicts
    assert unpaired_difference(Estimate(10, 7, 13), Estimate(4, 0, 8)) == Estimate(6, 1, 11)


@pytest.mark.parametrize("rule", poster_claims.RULES)
def test_each_rule_can_go_either_way(rule):
    def scoring(tau):
        orders = ([0, 1] if i < 1000 * (1 + tau) else [1, 0] for i in range(2000))
        return [Prediction(id=str(i), gold=[0, 1], predicted=p) for i, p in enumerate(orders)]

    def world(tau_of):
        return {(c, m): scoring(tau_of(c, m)) for c in CATEGORIES for m in POSTER_MODELS}

    taus = dict(zip(CATEGORIES, (0.17, 0.26, 0.17, 0.07), strict=True))
    as_claimed = world(lambda c, m: -0.1 if m == "transitions" else taus[c])
    contrary = world(lambda c, m: {"transitions": 0.5, "centroids": -0.3}.get(m, 0) - taus[c])
    assert [rule(each).verdict for each in (as_claimed, contrary)] == [
        "reproduced",
        "not reproduced",
    ]


def test_the_rule_on_clusters_can_go_either_way():
    def verdict(spread):
        noise = np.random.RandomState(0).randn(200, 2).tolist()
        points = [
            Point(x=x + spread * (i % 5), y=y, position=i % 5, words=1)
            for i, (x, y) in enumerate(noise)
        ]
        return poster_claims.sums_form_clusters({FILM: points}).verdict

    assert (verdict(9), verdict(0)) == ("reproduced", "not reproduced")


def test_a_large_corpus_is_trained_on_in_part(fit, monkeypatch):
    train, test = articles(40), articles(10)
    words = sum(len(sentence.split()) for article in train for sentence in article)
    monkeypatch.setattr("rebart.experiments.poster_runs.MOST_TRAINING_WORDS", words // 2)
    _, record = fit(train, test, fragment_length=2)
    assert 15 <= record.coverage["positional.train"].documents <= 25
    assert record.coverage["positional.test"].documents == 10
