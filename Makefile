PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-slow test-all test-plain-sympy lint bench docs docs-refresh

demo: $(VENV)/.runtime
	$(BIN)/python -m rmtsym --demo $(NAMES)

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto --dist worksteal -m "not slow"

test-slow: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto --dist worksteal -m slow

test-all: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto --dist worksteal

# sympy computes with Python's integers beside a python-flint that it does not know. These tests
# cover the places where polynomials pass between the two.
BRIDGE_TESTS = tests/test_dependencies.py tests/laws/test_catalogue.py tests/laws/test_formulas.py \
	tests/laws/test_edges.py tests/laws/test_source.py tests/matrices/test_derive.py \
	tests/covariance/test_reference.py tests/spikes/test_outlier_formulas.py rmtsym

test-plain-sympy: $(VENV)/.dev
	SYMPY_GROUND_TYPES=python $(BIN)/python -m pytest -n auto --dist worksteal -m "not slow" \
		$(BRIDGE_TESTS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_docstrings.py

bench: $(VENV)/.bench
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/peers.py
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.cold
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.plane speed

# The site, in build/html. It draws its own pictures, and needs no network.
docs: $(VENV)/.docs
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m docs.tools.stage
	rm -rf build/html
	$(BIN)/python -m sphinx --quiet --fail-on-warning --conf-dir docs build/source build/html

# The pictures and the notebooks' outputs that are kept in the repository.
docs-refresh: $(VENV)/.docs
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m docs.tools.refresh $(FILES)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench $(VENV)/.docs: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	touch $@
