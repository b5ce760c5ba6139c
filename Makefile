# Each target does its own set-up, in .venv. All that it needs is Python 3.11 or later.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: run test lint bench system-packages clean

run: .venv/run
	@$(BIN)/keelwatch run $(ARGS)

# Many tests wait on other processes, so there are more workers than two cores would suggest.
# Their BLAS threads would only spin against one another.
test: system-packages lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

# The checkout is the package, so mypy needs to see it under the package's name.
lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/link && ln -sfn $(CURDIR) .venv/link/keelwatch
	cd .venv/link && $(BIN)/mypy --strict --config-file $(CURDIR)/pyproject.toml -p keelwatch
	cd .venv/link && $(BIN)/lint-imports $(CURDIR)/pyproject.toml

bench: system-packages .venv/dev
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[bench]'
	$(BIN)/python benchmarks/all.py $(ARGS)

system-packages:
	@sh tests/system-packages.sh

# Debian's own Python comes without pip's bootstrap, so say what is missing.
.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Keelwatch needs Python 3.11+: make PYTHON=...")'
	$(PYTHON) -m venv .venv || { echo "On Debian or Ubuntu, install python3-venv first."; exit 1; }
	@touch $@

.venv/run: .venv/created pyproject.toml
	@echo "Installing Keelwatch into .venv. This takes a minute, once."
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/dev: .venv/created pyproject.toml
	@echo "Installing Keelwatch and its test tools into .venv."
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/run

clean:
	rm -rf .venv build dist *.egg-info
