# Every target sets up what it needs in .venv. Only make and the Python of .python-version are
# assumed: ONNX Runtime has no build for 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# The release that trained the shipped networks.
TORCH := torch==2.16.0

.PHONY: install demo test quality test-full bench browser clean

install: .venv/installed-base
	@echo "Run $(BIN)/deblur --help"

demo: .venv/installed-base
	$(BIN)/python samples/demo.py build/demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n logical --maxprocesses 4

quality: .venv/installed-dev
	$(BIN)/python -m quality $(ARGS)

test-full: .venv/installed-full browser quality
	$(BIN)/pytest -q tests/full

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

browser:
	@command -v chromium >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y chromium; } \
		|| { echo "make test-full needs chromium on PATH; install it first" >&2; exit 1; }

clean:
	rm -rf .venv build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "deblur needs Python 3.14")'
	$(PYTHON) -m venv .venv

.venv/installed-base: pyproject.toml | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(PIP) -e '.[dev]'
	@touch $@ .venv/installed-base

.venv/installed-full: .venv/installed-dev
	$(PIP) $(TORCH)
	$(PIP) -e '.[dev,raw,heic,cluster,train]' playwright
	@touch $@
