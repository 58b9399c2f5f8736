PYTHON ?= python3
BIN := .venv/bin
# Native thread pools slow down sharply when tests compete for the cores.
ONE_THREAD := OPENBLAS_NUM_THREADS=1 RAYON_NUM_THREADS=1 CANDLE_NUM_THREADS=1

.PHONY: install demo serve test lint

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable ".[documents,local,otel,postgres,redis,s3,semantic,server]" --group dev
	touch $@

demo: install
	$(BIN)/control-layer demo

serve: install
	$(BIN)/control-layer demo contracts
	$(BIN)/control-layer serve

# Compiled once: where Python may not save bytecode, each command under test would do it again.
test: install
	$(BIN)/python -m compileall -q src
	$(ONE_THREAD) $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
