PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
READY_DEV := $(VENV)/.installed-dev
PIP := $(BIN)/python -m pip install
PYTEST := -m pytest -n 2

.PHONY: run test test-all lint bench

run: $(READY)
	$(BIN)/python train_multiclass.py $(ARGS)

test: $(READY_DEV)
	$(BIN)/python $(PYTEST) -m "not slow" $(ARGS)

test-all: $(READY_DEV)
	$(BIN)/python $(PYTEST) $(ARGS)

lint: $(READY_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY_DEV)
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(READY): pyproject.toml requirements.txt constraints.txt
	@$(PYTHON) tools/make_venv.py $(VENV)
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
