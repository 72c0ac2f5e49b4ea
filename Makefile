PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
READY_DEV := .venv/.installed-dev

.PHONY: run test lint bench

run: $(READY)
	$(BIN)/python train_multiclass.py $(ARGS)

test: $(READY_DEV)
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: $(READY_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY_DEV)
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(READY): pyproject.toml requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[pictures]"
	touch $@

$(READY_DEV): $(READY)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[pictures,dev]"
	touch $@
