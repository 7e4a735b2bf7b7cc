# `make demo` and `make test` need only Python 3.11 or later. Each sets up what it uses.
PYTHON ?= python3
VENV ?= .venv
TOOLS ?= .tools
CONDA ?= micromamba
PEERS ?= build/benchmarks/peers
SECTIONS ?= defaults rivals times

WITH_TOOLS = PATH="$(abspath $(TOOLS))/bin:$$PATH" JAVA_HOME="$(abspath $(TOOLS))/lib/jvm"
INSTALL = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check
# pip does not compile an editable install, and where Python may not, every start would.
COMPILE = $(VENV)/bin/python -m compileall -q app ir solver

.PHONY: demo test lint test-slow headline backends openapi pins
.DELETE_ON_ERROR:

demo: $(VENV)/.demo
	$(VENV)/bin/python examples/demo.py

test: lint
	$(VENV)/bin/pytest

lint: $(VENV)/.test
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

# Crash rounds, PostgreSQL and S3, generated clients, build systems, machine code. Needs micromamba
# or conda, `cc`, and for the tests of the pages `chromium` on PATH.
test-slow: $(VENV)/.test $(TOOLS)/.installed
	$(WITH_TOOLS) $(VENV)/bin/pytest -m slow

# The README's figures, on public models and samples that it fetches once. OPTIONS are passed on.
headline: $(VENV)/.benchmark $(PEERS)/.installed
	$(VENV)/bin/python -m benchmarks $(SECTIONS) --peer-python $(PEERS)/bin/python $(OPTIONS)

# A throwaway PostgreSQL and S3 server on loopback. Prints the settings that select them.
backends: $(VENV)/.test $(TOOLS)/.installed
	$(WITH_TOOLS) $(VENV)/bin/python -m tests.app.backends

openapi: $(VENV)/.test
	$(VENV)/bin/python -m quantsat.app.http.application > openapi.yaml

# Records the versions that are installed now.
pins:
	$(VENV)/bin/python -m pip list --format=freeze \
		--exclude quantsat --exclude pip --exclude setuptools > constraints.txt

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) -c constraints.txt -e '.[demo]'
	$(COMPILE)
	touch $@

$(VENV)/.test: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) -c constraints.txt -e '.[demo,iree,litert,openvino,test]'
	$(COMPILE)
	touch $@

$(VENV)/.benchmark: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) -c constraints.txt -e '.[benchmark]'
	$(COMPILE)
	touch $@

# Apart, so that quantsat is never measured or tested with PyTorch installed.
$(PEERS)/.installed: benchmarks/public/requirements.txt constraints.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -r $<
	touch $@

$(TOOLS)/.installed: tests/tools.txt
	$(CONDA) create --yes --quiet --prefix "$(abspath $(TOOLS))" --channel conda-forge --file $<
	touch $@
