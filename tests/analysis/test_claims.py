"""Each rule is put to a made-up world in which its claim holds, and to one in which it fails."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from scipy.stats import norm

from rebart.analysis.breakdowns import swaps
from rebart.analysis.claims import systems, transfer, trends
from rebart.analysis.claims.verdicts import check_claim, most_faithful, qualify, with_holm
from rebart.analysis.probes import Probed
from rebart.documents import permutation
from rebart.experiments.records import AttentionMap, Prediction, ProbedStory, UmapLayout
from rebart.report.tables import findings_table
from rebart.statistics import Estimate, NoEvidence


def rotated(gold):
    return [*gold[1:], *gold[:1]]


def world(is_wrong, spoil=rotated, sizes=(4, 5, 9, 10)):
    golds = [permutation(sizes[i % len(sizes)], i) for i in range(60)]

    def find(run, evaluation):
        corpus = evaluation.split(".")[0]
        guesses = [spoil(gold) if is_wrong(run, corpus, gold) else gold for gold in golds]
        return [
            Prediction(id=str(i), gold=gold, predicted=guess, new_words=int(guess != gold))
            for i, (gold, guess) in enumerate(zip(golds, guesses, strict=True))
        ]

    return find


def wrong_where(is_wrong, spoil=rotated):
    """The claim holds if just these are wrong, and fails if just the others are."""
    return world(is_wrong, spoil), world(lambda *case: not is_wrong(*case), spoil)


def always(spoil, **options):
    return world(lambda *_: True, spoil, **options)


def projection(labelled):
    """Sentences lie together by their true position, by their place in the input, or by story."""
    stories = [ProbedStory(id=str(i), gold=permutation(5, i)) for i in range(30)]
    plain = Probed(stories, [])
    labels = getattr(plain, labelled, [i // 30 for i in range(150)])
    x = [10 * label + i / 150 for i, label in enumerate(labels)]
    return Probed(stories, [UmapLayout(x=x, y=[0.0] * 150, clusters=labels)] * 2)


def attention(*attended):
    tokens = ["[shuffled]", "<S0>", *"abcdefgh", "[orig]"]
    norms = np.broadcast_to(np.isin(range(11), attended) * 1.0, (2, 2, 1, len(tokens))).tolist()
    return lambda: AttentionMap(tokens=tokens, gold=[0], predicted=[0], norms=norms)


RIGHT, WRONG = wrong_where(lambda *_: False, spoil=lambda gold: gold[::-1])
ONLY_HEAD = always(lambda gold: [gold[0], *rotated(gold[1:])])
ONLY_TAIL = always(lambda gold: [*rotated(gold[:-1]), gold[-1]])
WHEN_SHUFFLED = wrong_where(lambda r, c, gold: swaps(range(len(gold)), gold) > 0.65 * len(gold))
ON_MOVIE_PLOTS = wrong_where(lambda r, corpus, g: corpus == "movie_plots")
WHEN_LONG = wrong_where(lambda r, c, gold: len(gold) > 5)
CASES = {
    systems.beats_berson: (RIGHT, WRONG),
    systems.beats_berson_in_tau: (RIGHT, WRONG),
    systems.movie_plots_are_hardest: ON_MOVIE_PLOTS,
    systems.markers_beat_text: wrong_where(lambda run, c, g: "text" in run),
    systems.markers_lead_as_published: (world(lambda run, c, g: "text" in run), RIGHT),
    systems.text_struggles_when_long: wrong_where(
        lambda r, c, g: "text" in r and c in systems.LONG
    ),
    systems.text_degenerates: (WRONG, RIGHT),
    systems.markers_help_either_backbone: wrong_where(lambda run, c, g: "text" in run),
    systems.bart_beats_t5: wrong_where(lambda run, c, g: "t5" in run),
    systems.bart_is_purer: (
        lambda name: projection("positions" if name == "bart" else "story"),
        lambda name: projection("positions" if name == "t5" else "story"),
    ),
    systems.first_in_input_cluster: (
        lambda _: projection("places"),
        lambda _: projection("story"),
    ),
    systems.shuffled_targets_teach_nothing: (always(rotated, sizes=[4]), RIGHT),
    systems.markers_matter: wrong_where(lambda run, c, g: run == "no-markers"),
    systems.marker_order_hardly_matters: (RIGHT, world(lambda run, c, g: run == "random-markers")),
    transfer.movie_plots_beat_berson: (RIGHT, WRONG),
    transfer.movie_plots_transfer_best: wrong_where(lambda run, c, g: run != "marker-movie_plots"),
    transfer.rocstories_transfer_worst: wrong_where(lambda run, c, g: run == "marker-rocstories"),
    transfer.rocstories_serve_sind: (RIGHT, WRONG),
    transfer.domains_are_crossed: (RIGHT, world(lambda run, corpus, g: corpus not in run)),
    trends.shuffling_hurts: WHEN_SHUFFLED,
    trends.shuffling_itself_hurts: (WHEN_SHUFFLED[0], WHEN_LONG[0]),
    trends.displacement_hardly_matters: (RIGHT, always(sorted)),
    trends.length_hurts: WHEN_LONG,
    trends.tau_falls_slower: WHEN_LONG,
    trends.nsf_and_arxiv_fall_most: wrong_where(
        lambda r, c, g: c in ("nsf", "arxiv") and len(g) > 5
    ),
    trends.first_is_easiest: (ONLY_HEAD, ONLY_TAIL),
    trends.accuracy_rises_at_the_end: (ONLY_TAIL, ONLY_HEAD),
    trends.movie_plots_end_worst: ON_MOVIE_PLOTS,
    trends.ends_beat_berson: (RIGHT, WRONG),
    trends.errors_are_near: WHEN_LONG[::-1],
    trends.attention_stays_near_markers: (attention(1, 2), attention(1, 5)),
}


def nothing(*key):
    """What a study gives for a run that it lacks: no predictions, or no probe or map."""
    if len(key) == 2:
        return []
    raise NoEvidence


each_rule = pytest.mark.parametrize(
    "rule", CASES, ids=lambda rule: getattr(rule, "func", rule).__name__
)


@each_rule
def test_a_rule_can_go_either_way(rule):
    verdicts = [rule(evidence).verdict for evidence in (*CASES[rule], nothing)]
    assert verdicts == ["reproduced", "not reproduced", "not tested"]


@each_rule
def test_evidence_is_printed_in_the_unit_of_the_tables(rule):
    finding = rule(CASES[rule][0])
    shown = unescape(re.sub("<.*?>", "", findings_table({"rule": finding}, "verdicts", "").data))
    for label, interval in finding.intervals.items():
        in_tau = label != "Acc (pooled)" and "τ" in finding.rule
        expected = f"{interval.value:z.3f}" if in_tau else f"{100 * interval.value:z.1f}"
        assert f"{label} {expected.replace('-', '−')} [" in shown


def test_every_rule_has_a_case():
    modules = (systems, transfer, trends)
    rules = {
        rule
        for module in modules
        for rule in vars(module).values()
        if getattr(rule, "__annotations__", {}).get("return") is systems.Finding
    }
    assert rules - {check_claim} == {getattr(rule, "func", rule) for rule in CASES}


@pytest.mark.parametrize(
    ("cases", "verdict"),
    [
        ("+?", "inconclusive"),
        ("+~", "inconclusive"),
        ("-?", "not reproduced"),
        ("+-", "not reproduced"),
    ],
)
def test_one_case_can_refute_a_claim_but_only_all_establish_it(cases, verdict):
    found = {"+": Estimate(2, 1, 3), "-": Estimate(-2, -3, -1), "~": Estimate(1, -1, 3)}
    finding = check_claim("", "", {c: c for c in cases}, lambda case: found.get(case) or nothing())
    assert finding.verdict == verdict


@pytest.mark.parametrize(
    ("module", "lookup", "claim"),
    [
        (systems, "published_score", systems.beats_berson),
        (transfer, "published_score", transfer.movie_plots_beat_berson),
        (trends, "published_value", trends.ends_beat_berson),
    ],
)
def test_a_score_that_was_never_published_is_not_beaten(monkeypatch, module, lookup, claim):
    monkeypatch.setattr(module, lookup, lambda *_, **__: None)
    assert claim(world(lambda *_: False)).verdict == "not tested"


@pytest.mark.parametrize(
    ("signs", "budget_matters", "budget", "verdict", "remark"),
    [
        ({"nsf": 1}, False, 1, "not testable here", "Our NSF is a stand-in."),
        (
            {"nsf": -1, "aan": 1},
            False,
            1,
            "not testable here",
            "2 cases. Our NSF is a stand-in. Ignoring that, it is not reproduced.",
        ),
        ({"nsf": 1, "aan": 1}, False, 1, "reproduced", ""),
        ({"nsf": -1, "aan": -1}, False, 0.01, "not reproduced", ""),
        (
            {"aan": -1, "sind": 1},
            True,
            0.01,
            "not testable here",
            "On AAN we have 1.0% of the paper's",
        ),
        ({"aan": -1, "sind": 1}, True, 1, "not reproduced", "It holds in 1 of 2 cases."),
        ({"aan": 1}, True, 0.01, "reproduced", ""),
    ],
)
def test_only_a_stand_in_or_a_small_budget_excuses_a_claim(
    signs, budget_matters, budget, verdict, remark
):
    finding = check_claim(
        "",
        "",
        {corpus: corpus for corpus in signs},
        lambda corpus: Estimate(2 * signs[corpus], 2 * signs[corpus] - 1, 2 * signs[corpus] + 1),
        budget_matters=budget_matters,
    )
    evidence = {
        corpus: replace(
            case,
            stand_ins=("Our NSF is a stand-in.",) * (corpus == "nsf"),
            budgets={corpus: budget},
        )
        for corpus, case in finding.evidence.items()
    }
    qualified = qualify(finding.with_evidence(evidence))
    assert qualified.verdict == verdict
    assert remark in qualified.remarks if remark else not qualified.remarks


def test_weak_markers_cannot_refute_the_published_margin():
    assert systems.markers_lead_as_published(WRONG).verdict == "reproduced"


@pytest.mark.parametrize(("count", "verdict"), [(0, "not reproduced"), (None, "not tested")])
def test_an_altered_copy_is_no_made_up_word(count, verdict):
    altered = Prediction(id="a", gold=[0], predicted=[0], verbatim=False, new_words=count)
    assert systems.text_degenerates(lambda *_: [altered] * 9).verdict == verdict


def judged(intervals):
    return check_claim("", "", {k: k for k in intervals}, lambda k: intervals[k] or nothing())


def test_each_case_comes_from_the_most_faithful_runs_that_have_it():
    up, down = Estimate(2, 1, 3), Estimate(-2, -3, -1)
    full, short = judged({"a": up, "b": None, "c": None}), judged({"a": down, "b": up, "c": None})
    merged = most_faithful([full, short])
    assert (merged.intervals, merged.verdict) == ({"a": up, "b": up}, "inconclusive")


@pytest.mark.parametrize(
    ("p_values", "settled"),
    [
        # Holm's thresholds for three cases are 0.0167, 0.025 and 0.05.
        ((0.01, 0.02, 0.04), [True, True, True]),
        ((0.01, 0.03, 0.04), [True, False, False]),
        ((0.02, 0.02, 0.02), [False, False, False]),
    ],
)
def test_holms_correction_steps_down(p_values, settled):
    scores = {str(i): norm.isf(p / 2) for i, p in enumerate(p_values)}
    finding = judged({case: Estimate(z, z - 1.96, z + 1.96) for case, z in scores.items()})
    assert finding.verdict == "reproduced"
    cases = with_holm(finding).evidence.values()
    assert [case.verdict == "reproduced" for case in cases] == settled
