# Each target installs what it needs into .venv, and spvcheck fetches the tools that the machine lacks.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RELEASES := 13 14 15 16 17 19 20 21 22

.PHONY: fuzz test test-slow test-mlir22 test-releases test-browser lint clean

# Campaigns and tests start many processes, and each would compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

# Exit status 1 means that faults were found, which is this target's job.
fuzz: $(VENV)/installed
	$(BIN)/spvcheck fuzz $(ARGS) || test $$? -eq 1

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto $(ARGS)

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -n auto -m slow $(ARGS)

test-mlir22: $(VENV)/installed-dev
	SPVCHECK_TEST_MLIR=22 $(BIN)/pytest -n auto -m mlir22 $(ARGS)

test-releases: $(VENV)/installed-dev
	SPVCHECK_TEST_RELEASES="$(RELEASES)" $(BIN)/pytest -n auto -m 'not mlir22' tests/releases $(ARGS)

test-browser: $(VENV)/installed-dev
	$(BIN)/pytest -m browser tests/rendering $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "spvcheck needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	touch $@ $(VENV)/installed
