PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
READY_DEV := .venv/.installed-dev
PIP := $(BIN)/python -m pip install
PYTEST := -m pytest -n 2

.PHONY: run test test-all test-oldest lint bench

run: $(READY)
	$(BIN)/python train_multiclass.py $(ARGS)

test: $(READY_DEV)
	$(BIN)/python $(PYTEST) -m "not slow" $(ARGS)

test-all: $(READY_DEV)
	$(BIN)/python $(PYTEST) $(ARGS)

test-oldest:
	@$(PYTHON) tools/make_venv.py .venv-oldest
	$(PYTHON) tools/oldest_versions.py > .venv-oldest/oldest.txt
	.venv-oldest/bin/python -m pip install -c .venv-oldest/oldest.txt -e ".[pictures,test]"
	.venv-oldest/bin/python $(PYTEST) -m "not slow" $(ARGS)

lint: $(READY_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY_DEV)
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(READY): pyproject.toml requirements.txt constraints.txt
	@$(PYTHON) tools/make_venv.py .venv
ifeq ($(TORCH),cpu)
	$(PIP) --no-deps -c constraints.txt torch --index-url https://download.pytorch.org/whl/cpu
else
	@echo "On Linux, torch with CUDA is about 3 GB. With no GPU: make run TORCH=cpu"
endif
	$(PIP) -c constraints.txt -e ".[pictures]"
	touch $@

$(READY_DEV): $(READY)
	$(PIP) -c constraints.txt -e ".[pictures,dev]"
	touch $@
