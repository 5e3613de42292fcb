PYTHON ?= python3
BIN := .venv/bin
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --dist loadfile

.PHONY: install demo test test-lowest lint

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q ltr
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/ltr demo

test: .venv/dev-installed
	$(PYTEST)

# The tests again, with the lowest version of each dependency that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	grep -oE '"[a-z0-9-]+(\[[a-z]+\])?>=[0-9.]+' pyproject.toml \
		| sed -E 's/"|\[.*\]//g; s/>=/==/' > .venv-lowest/lowest.txt
	.venv-lowest/bin/python -m pip install --quiet -c .venv-lowest/lowest.txt --editable ".[dev]"
	$(PYTEST:$(BIN)/%=.venv-lowest/bin/%)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
