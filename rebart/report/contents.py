"""What a profile's book consists of: its pages, and its settings for Jupyter Book."""

import os
import re
import shutil
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

import rebart
from rebart.experiments.profiles import Profile
from rebart.experiments.provenance import current_commit
from rebart.resources import project_root

CONFIG, TOC = "_config.yml", "_toc.yml"
OWN_CORPUS_CHAPTERS = ("own_corpus", "systems", "provenance")  # these show no published number


def chapter_notebooks(profile: Profile) -> list[Path]:
    toc = _toc(profile)
    pages = [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]
    names = sorted(page.removeprefix("chapters/") for page in pages if page.startswith("chapters/"))
    return [project_root() / "notebooks" / f"{name}.ipynb" for name in names]


def write_sources(profile: Profile, target: Path) -> None:
    """Put all of the book but its chapters into `target`."""
    generated = shutil.ignore_patterns("_build", "chapters", CONFIG, TOC)
    shutil.copytree(
        project_root() / "book", target, ignore=generated, copy_function=shutil.copyfile
    )
    for name, settings in {CONFIG: _config(profile), TOC: _toc(profile)}.items():
        (target / name).write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    if address := _repository():
        entry = "@software{rebart,\n"
        _replace(target / "cite.md", entry, f"{entry}  url    = {{{address}}},\n")
        _replace(target / "guide" / "installing.md", "REPOSITORY_URL", address)


def _replace(page: Path, old: str, new: str) -> None:
    page.write_text(page.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def _toc(profile: Profile) -> Any:
    if profile.is_replication:
        return _read(TOC)
    root, *others = (f"chapters/{name}" for name in OWN_CORPUS_CHAPTERS)
    return {
        "format": "jb-book",
        "root": root,
        "parts": [{"chapters": [{"file": f} for f in others]}],
    }


def _config(profile: Profile) -> Any:
    config = _read(CONFIG)
    theme = config["sphinx"]["config"]["html_theme_options"]  # the theme escapes none of these
    commit = (current_commit() or "").replace("-dirty", " with changes")
    commit = re.sub(r"(?<=^\w{7})\w+", "", commit)
    theme["extra_footer"] = f"rebart {rebart.__version__}" + (commit and f", commit {commit}")
    if not profile.is_replication:
        config["title"] = f"rebart: {profile.name}"
        theme["logo"] = {"text": escape(config["title"])}
    elif address := _repository():
        buttons = {"use_repository_button": True, "use_source_button": True}
        source = {"repository_url": address, "repository_branch": "main", "path_to_docs": "book"}
        provider = {"repository_provider": "gitlab" if "gitlab" in address else "github"}
        theme |= buttons | source | provider
    return config


def _repository() -> str:
    """The repository's address: from `$REBART_REPOSITORY`, or as GitHub Actions gives it."""
    server, name = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_REPOSITORY")
    given = os.environ.get("REBART_REPOSITORY") or (server and name and f"{server}/{name}")
    return quote(given or "", safe=":/%")


def _read(name: str) -> Any:
    return yaml.safe_load((project_root() / name).read_text(encoding="utf-8"))
