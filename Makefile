PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 3

# What the packages are built for: the Python of the target host, and the series of the bindings.
DEB_PYTHON ?= $(shell /usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
RPM_PYTHON ?= 3.12
BINDINGS ?= 25.14
RELEASE ?= 1
DIST ?= dist

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist loadfile $(PYTEST_ARGS)
PACKAGE := $(BIN)/python -m deploy.packages --bindings $(BINDINGS) --release $(RELEASE) --output '$(DIST)'

.PHONY: help demo test test-series test-site lint bench chaos packages deb rpm
.NOTPARALLEL:

help:
	@echo "make demo         route jobs on a throw-away pool"
	@echo "make test         lint, then run every test"
	@echo "make test-series  run the main-path tests with each older series of the bindings"
	@echo "make test-site    follow the manual on a real HTCondor-CE (CE_SOURCE=its checkout; as root)"
	@echo "make packages     build a .deb and an .rpm in dist/ (make deb, make rpm: only one)"
	@echo "make lint         ruff, mypy and the import layers"
	@echo "make bench        measure against the stock router (ARGS=wide for harder shapes)"
	@echo "make chaos        random faults, from a printed seed (ARGS=--help)"

demo: $(INSTALLED)
	@exec $(BIN)/python -m tests.demo

test: lint
	$(BIN)/python -m tests.harness condor prometheus systemd-analyze
	$(PYTEST)

test-series: test-with-23.10 test-with-24.0 test-with-25.0

# Bindings of series 23 meet a schedd of that series, and the others the current one.
test-with-%: $(INSTALLED)
	test -d $(VENV)/series/$* || $(PIP) --no-deps --target $(VENV)/series/$* 'htcondor==$*.*'
	release=$$($(BIN)/python -m tests.harness condor$(filter 23,$(basename $*))) && \
	EVROUTER_TEST_CONDOR=$$release PYTHONPATH=$(abspath $(VENV))/series/$* $(PYTEST) -m main_path

test-site: $(INSTALLED)
	@test -d '$(CE_SOURCE)/config' || \
	{ echo "Name a checkout of HTCondor-CE: make test-site CE_SOURCE=FOLDER" >&2; exit 1; }
	EVROUTER_TEST_CE_SOURCE='$(abspath $(CE_SOURCE))' $(PYTEST) --dist loadgroup tests/site

packages: deb rpm

deb: $(INSTALLED)
	@$(PACKAGE) --python $(DEB_PYTHON) deb

rpm: $(INSTALLED)
	@$(PACKAGE) --python $(RPM_PYTHON) rpm

bench: $(INSTALLED)
	@exec $(BIN)/python -m tests.bench $(ARGS)

chaos: $(INSTALLED)
	@exec $(BIN)/python -m tests.faults $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo "evrouter needs Python 3.11 or later. Name one: make PYTHON=python3.12 ..." >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(PIP) --editable '.[dev]'
	@touch $@
