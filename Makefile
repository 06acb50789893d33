PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, each of the many processes would compile torch and pandas anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: book test check pages chapters lock

book: .venv/.installed
	$(BIN)/rebart reproduce

test: .venv/.installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

check: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

pages: book
	$(BIN)/pytest --numprocesses 2 browser_tests

chapters: .venv/.installed
	$(BIN)/rebart refresh
	$(BIN)/typer rebart.cli utils docs --name rebart --title "Command reference" --output book/guide/commands.md

.venv/.installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("rebart needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# Needs uv, and keeps the pins that still fit. torch's CUDA libraries are left out, as torch pins
# them itself, so that pip can take a CPU or a CUDA build.
lock:
	uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 \
		--only-binary :all: --no-annotate --no-header --output-file requirements.lock
	sed -E -i.bak '/^(nvidia-|cuda-|triton=)/d' requirements.lock
	rm requirements.lock.bak
