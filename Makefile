PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

DATA ?= ../shared/data

.PHONY: demo test lint field

demo: $(READY)
	$(BIN)/cuetrace demo

test: $(READY)
	@# The report's tests need a browser: the system's if there is one, else Playwright's.
	@{ command -v chromium || command -v google-chrome; } >/dev/null || ./scripts/install-browser
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

field: $(READY)
	$(BIN)/python -m benchmarks.field $(DATA)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
