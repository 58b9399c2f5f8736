PYTHON ?= python3
BIN := .venv/bin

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

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
