import ast
import subprocess
import sys

import pytest

from rebart.resources import project_root

LAYERS = ["data", "models", "poster", "experiments", "analysis", "report", "commands"]
PACKAGE = project_root() / "rebart"


def test_analysis_and_report_import_no_torch():
    paths = [path for layer in ("analysis", "report") for path in (PACKAGE / layer).rglob("*.py")]
    modules = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in paths]
    assert "rebart.report.study" in modules
    code = f"import sys, {', '.join(modules)}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_one_way(layer):
    later = tuple(f"rebart.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    trees = [ast.parse(path.read_text()) for path in (PACKAGE / layer).rglob("*.py")]
    imported = [n.module for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)]
    assert imported
    assert not [module for module in imported if module.startswith(later)]


@pytest.mark.parametrize("name", ["formats", "network", "training", "decoding"])
def test_the_method_needs_none_of_the_speed_work(name):
    tree = ast.parse((PACKAGE / "models" / f"{name}.py").read_text())
    imports = [ast.unparse(n) for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert imports
    assert not [line for line in imports if "cpu" in line or "loading" in line]
