"""The package's layers, as the guide's page on development lists them."""

import ast
import re
import subprocess
import sys

import pytest

from rebart.resources import project_root

ROOT = project_root()
TABLE = (ROOT / "book" / "development" / "layout.md").read_text().split("| Beside")[0]
LAYERS = [
    name
    for cell in re.findall(r"^\| (`.*?) \|", TABLE, re.M)
    for name in re.findall(r"`(\w+)", cell)
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / "rebart").rglob("*.py")
    if not (path.parent.name == "rebart" and path.stem.startswith("__"))
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def layer(module):
    return LAYERS.index(module.split(".")[1])


def test_no_import_runs_upward():
    upward = [
        (module, name)
        for module, path in MODULES.items()
        for name in imported_by(path)
        if name.startswith("rebart.") and layer(name) > layer(module)
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("layers", "unwanted"),
    [(["analysis", "report"], ["torch"]), (["cli"], ["torch", "datasets", "pandas", "scipy"])],
)
def test_what_needs_no_model_imports_quickly(layers, unwanted):
    modules = [name for name in MODULES if name.split(".")[1] in layers]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(unwanted) & set(loaded) == set()


def test_the_version_is_the_changelogs_latest(cli):
    [latest, *_] = re.findall(r"^## (\d\S+)", (ROOT / "CHANGELOG.md").read_text(), re.M)
    assert cli("--version").out.removesuffix("\n").removesuffix(".dev0") == f"rebart {latest}"
