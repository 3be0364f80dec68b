PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pytest reference benchmarks lock lowest

demo: .venv/.base
	rm -rf build/demo
	$(BIN)/python examples/mailing.py build/demo
	$(BIN)/dobandit status build/demo/mailing.db --report report.html

test: lint pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each worker keeps to one core and holds on to freed memory. The processes that tests start share compiled source.
pytest: export OMP_NUM_THREADS = 1
pytest: export OPENBLAS_NUM_THREADS = 1
pytest: export MALLOC_TOP_PAD_ = 268435456
pytest: export MALLOC_MMAP_THRESHOLD_ = 33554432
pytest: export PYTHONDONTWRITEBYTECODE =
pytest: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

reference: .venv/.base
	$(BIN)/python docs/reference.py

benchmarks: .venv/.dev
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet -c requirements.lock --group peers
	$(BIN)/python -m benchmarks

lock:
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements.lock

# The tests against the lowest versions that pyproject.toml allows. Their deprecation warnings are no faults.
lowest:
	uv venv --quiet --clear --python 3.11 build/lowest
	uv pip install --quiet --python build/lowest --resolution lowest-direct --all-extras -r pyproject.toml
	uv pip install --quiet --python build/lowest -e . --group dev
	OPENBLAS_NUM_THREADS=1 build/lowest/bin/pytest -q -n auto --dist loadfile -o filterwarnings=

.venv/.base: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -c requirements.lock -e .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/python -m pip install --quiet --no-compile -r requirements.lock
	touch $@
