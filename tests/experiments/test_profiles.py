"""Which setting wins, where a profile gives one in several places."""

import re
from dataclasses import replace

import pytest

from rebart.experiments.plan import plan
from rebart.experiments.profiles import load_profile
from rebart.method.recipe import Recipe
from rebart.published import published_by_corpus
from rebart.resources import project_root

OWN = '[recipe]\nbackbone = "first"\nrevision = "abc"\ndocuments = 7\n[corpora]\n'
EXTENDING = 'extends = "cpu"\n'
PLACES = {
    "a corpus": (OWN + "aan = { SETTING }", "marker-aan"),
    "a variant": (OWN + 'aan = {}\n[variants]\nown = { corpus = "aan", SETTING }', "own"),
    "an inherited recipe": (EXTENDING + "[recipe]\nSETTING", "marker-aan"),
    "an inherited corpus": (EXTENDING + "[corpora]\naan = { SETTING }", "marker-aan"),
    "an inherited variant": (EXTENDING + "[variants]\nrecipe-base = { SETTING }", "recipe-base"),
}


@pytest.fixture
def recipes(tmp_path):
    def load(text):
        (tmp_path / "own.toml").write_text(text)
        return load_profile(str(tmp_path / "own.toml")).fine_tuning_recipes

    return load


@pytest.mark.parametrize(("text", "run"), PLACES.values(), ids=PLACES)
def test_epochs_are_not_overruled_by_an_inherited_budget(recipes, text, run):
    assert recipes(text.replace("SETTING", "epochs = 2"))[run].documents_seen(100) == 200


@pytest.mark.parametrize(("text", "run"), PLACES.values(), ids=PLACES)
def test_a_backbone_does_not_inherit_anothers_revision(recipes, text, run):
    recipe = recipes(text.replace("SETTING", 'backbone = "second"'))[run]
    assert (recipe.backbone, recipe.revision) == ("second", None)


def test_a_sweep_of_epochs_is_not_overruled_by_a_budget():
    assert load_profile("cpu", {"epochs": "2"}).recipes["aan"].documents_seen(100) == 200


def test_a_budget_is_not_overruled_by_inherited_epochs(recipes):
    recipe = recipes('extends = "paper"\n[recipe]\ndocuments = 7')["marker-aan"]
    assert recipe.documents_seen(100) == 7


def test_the_changelogs_profile_has_the_authors_settings(recipes):
    changelog = (project_root() / "CHANGELOG.md").read_text()
    restored = recipes(re.search(r"# authors.toml(.*?)```", changelog, re.DOTALL)[1])
    table = published_by_corpus("table2")[["epochs", "learning_rate", "batch_size"]]
    for corpus, settings in table.to_dict("index").items():
        assert replace(restored[f"marker-{corpus}"], revision=None) == Recipe(
            backbone="facebook/bart-large", **settings
        )
    assert {(r.marker_start, r.accumulation) for r in restored.values()} == {("normal", 8)}


def test_paper_plans_whatever_the_chapters_compare():
    paper, smoke = ({run.name for run in plan(load_profile(name))} for name in ("paper", "smoke"))
    trials = {"recipe-every-batch", "recipe-numbers", "trial-marker", "trial-slower"}
    assert smoke - paper == trials | {"released"}
