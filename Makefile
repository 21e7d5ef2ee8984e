PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench validate

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/foldwise select examples/credit.csv --target Status

# Idle threads sleep at once, or they would spin on the other worker's core. Subprocesses reuse compiled sources.
test: export OMP_WAIT_POLICY = PASSIVE
test: export OPENBLAS_THREAD_TIMEOUT = 4
test: export PYTHONDONTWRITEBYTECODE =
test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -q -rs

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ONLY)

validate: .venv/installed
	$(BIN)/python -m validation $(ONLY)
