PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
# Native thread pools slow down sharply when tests compete for the cores.
ONE_THREAD := OPENBLAS_NUM_THREADS=1 RAYON_NUM_THREADS=1 CANDLE_NUM_THREADS=1
# Three for two cores, as a test often waits.
WORKERS := --numprocesses 3 --dist loadfile

.PHONY: install install-lowest demo serve test test-lowest lint

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable ".[documents,improve,local,otel,postgres,redis,s3,semantic,server]" --group dev
	touch $@

install-lowest: $(LOWEST)/installed

$(LOWEST)/installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/python .ci/lowest.py > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/bounds.txt \
		--compile-bytecode --requirements pyproject.toml --all-extras --editable . --group test
	touch $@

demo: install
	$(BIN)/control-layer demo

serve: install
	$(BIN)/control-layer demo contracts
	$(BIN)/control-layer serve

# Compiled once: where Python may not save bytecode, each command under test would do it again.
test: install
	$(BIN)/python -m compileall -q src
	$(ONE_THREAD) $(BIN)/pytest $(WORKERS) $(TESTS)

# The clients need newer libraries than we do.
test-lowest: install-lowest
	$(LOWEST)/bin/python -m compileall -q src
	$(ONE_THREAD) $(LOWEST)/bin/pytest $(WORKERS) --ignore tests/clients $(TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
