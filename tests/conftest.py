import os
import sys
import tempfile
from types import SimpleNamespace

import pytest
from hypothesis import settings

# Set before the libraries read them. Only the tests on real data may use the network.
_CACHE = tempfile.TemporaryDirectory()
os.environ |= {"OMP_NUM_THREADS": "1", "HF_DATASETS_CACHE": _CACHE.name}
os.environ["HF_ASSETS_CACHE"] = f"{_CACHE.name}/assets"
os.environ["NUMBA_NUM_THREADS"] = "1"  # UMAP would otherwise raise torch's threads too
os.environ["NUMBA_OPT"] = "0"  # optimizing UMAP's code takes far longer than running it here
if "REBART_SHARED" not in os.environ:
    os.environ["HF_HUB_OFFLINE"] = "1"
for name in ("REBART_DATA", "REBART_CACHE"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
SLOWEST = ("test_book", "test_gpu_profile", "test_walkthroughs")


def pytest_collection_modifyitems(items):
    """The slowest files first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)


def pytest_unconfigure():
    _CACHE.cleanup()


@pytest.fixture(autouse=True)
def _seeded_torch():
    import torch

    torch.manual_seed(0)


@pytest.fixture
def profile_file(tmp_path):
    from helpers import QUICK_PROFILE

    path = tmp_path / "quick.toml"
    path.write_text(QUICK_PROFILE)
    return path


@pytest.fixture
def store(profile_file, tmp_path):
    from rebart.experiments.profiles import load_profile
    from rebart.experiments.store import Store

    return Store(load_profile(str(profile_file)), tmp_path / "results")


@pytest.fixture
def run(store):
    from rebart.experiments.plan import marker_run

    return marker_run(store.profile, "rocstories")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Call the `rebart` command in this process."""
    from rebart.cli import main

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["rebart", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code or 0, out=out, err=err)

    return call


@pytest.fixture
def refused(cli):
    """Call the command, check that it ends as a user's mistake should, and return the message."""

    def call(*arguments):
        done = cli(*arguments)
        assert (done.status, done.out) == (2, "")
        [message] = done.err.splitlines()
        return message

    return call
