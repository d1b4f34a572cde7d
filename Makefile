PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
LOWEST := .venv-lowest

DATA ?= ../shared/data
MODEL ?= sentence-transformers/all-MiniLM-L6-v2

# Modules are compiled as they are first imported, which spares the install minutes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test test-all test-lowest lint field bench

demo: $(READY)
	$(BIN)/cuetrace demo

install: $(READY)

test: SELECT := -m "not slow"
test test-all: $(READY)
	@# The report's tests need a browser: the system's if there is one, else Playwright's.
	@{ command -v chromium || command -v google-chrome; } >/dev/null || ./scripts/install-browser
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal $(SELECT)

field: $(READY)
	$(BIN)/python -m benchmarks.field $(DATA)

# Training resumes, and is skipped once it has finished.
bench: $(READY)
	$(BIN)/cuetrace train $(MODEL) --train $(DATA)/sst2/train.tsv.gz --eval $(DATA)/sst2/dev.tsv \
		--label-names negative,positive --train-rows 1000 --epochs 5 --learning-rate 1e-4 \
		--no-audit --out runs/bench/$(notdir $(MODEL))
	$(BIN)/python -m benchmarks.speed $(DATA) runs/bench/$(notdir $(MODEL)) --only model run

# The lowest versions that pyproject.toml allows. UV_TORCH_BACKEND=cpu spares the CUDA download.
test-lowest: $(READY)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[dev]'
	@{ command -v chromium || command -v google-chrome; } >/dev/null || $(LOWEST)/bin/playwright install chromium
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest --numprocesses 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv installs in a fraction of pip's time. It reads none of pip's settings, so local wheels are passed on.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python .venv $(addprefix --find-links=,$(PIP_FIND_LINKS)) \
		--constraint constraints.txt --editable '.[dev]'
	touch $@
