PYTHON ?= python3
BIN := .venv/bin
BIOME := npx --yes @biomejs/biome@2.6.12

.PHONY: demo test test-browser test-package lint

demo: .venv/.base
	$(BIN)/sonosift demo -o demo-output

test: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

# Needs Debian's chromium and chromium-driver.
test-browser: .venv/.test .venv/.browser
	$(BIN)/pytest -q -m browser tests/test_browser.py

test-package: .venv/.test
	$(BIN)/pytest -q -m package tests/test_package.py

# The viewer's script needs Node.js.
lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

# One stamp for each extra.
.venv/.%: .venv/.base
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
