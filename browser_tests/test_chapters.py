"""The chapters that `make book` has just executed, beside the committed ones."""

import pytest
from chapters import COMMITTED, HTML, pages_with_a_path_or_a_progress_bar, shown_text

from rebart.experiments.profiles import load_profile
from rebart.report.contents import chapter_notebooks


@pytest.mark.parametrize("name", [path.name for path in chapter_notebooks(load_profile("cpu"))])
def test_a_chapter_shows_what_the_committed_one_does(name):
    fresh = HTML / "_sources" / "chapters" / name
    assert shown_text(fresh) == shown_text(COMMITTED / name), "run `make chapters`"


def test_no_page_holds_a_path_or_a_progress_bar():
    assert pages_with_a_path_or_a_progress_bar(HTML) == []
