"""Every verdict of the book, by the chapter that holds its evidence."""

from rebart.analysis.claims import poster, systems, transfer, trends
from rebart.analysis.placements import judge_placement
from rebart.analysis.published import POSTER_MODELS
from rebart.analysis.verdicts import Finding
from rebart.data.names import CATEGORIES
from rebart.report.study import Study


def all_findings(study: Study) -> dict[str, list[Finding]]:
    find, fits = study.find, {category: study.baselines(category) for category in CATEGORIES}
    placed = {
        (category, method): [judge_placement(p) for p in study.placements(record, method)]
        for category, record in fits.items()
        for method in POSTER_MODELS
    }
    points = {category: study.projection(record) for category, record in fits.items()}
    return {
        "main_results": systems.main_results(find),
        "bart_vs_t5": systems.bart_vs_t5(find, study.probe),
        "ablations": systems.ablations(find),
        "zero_shot": transfer.zero_shot(find),
        "shuffling": trends.shuffling(find),
        "length": trends.length(find),
        "position": trends.position(find),
        "errors": [trends.errors_are_near(find)],
        "attention": [trends.attention_stays_near_markers(study.attention)],
        "poster": [*(rule(placed) for rule in poster.RULES), poster.sums_form_clusters(points)],
    }
