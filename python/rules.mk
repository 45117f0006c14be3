.PHONY: lint-python test-python demo-python bench-python bench-free-threaded bench-python-features python-module

VENV := $(TOOLS)/venv
# $(call develop,cargo profile): builds the native module into python/corepool, for $(VENV).
develop = VIRTUAL_ENV=$(VENV) $(VENV)/bin/maturin develop --quiet --locked --profile $(1)

FREE_THREADED := $(TOOLS)/python-freethreading-3.14
# $(call free_threaded_venv,folder,cargo profile): a new environment on that Python, with corepool.
define free_threaded_venv
$(FREE_THREADED)/bin/python -m venv --clear $(1)
$(VENV)/bin/maturin build --quiet --locked --profile $(2) --target-dir target/free-threaded \
	--interpreter $(FREE_THREADED)/bin/python --out $(1)
$(1)/bin/pip install --quiet --disable-pip-version-check $(1)/*.whl
endef

lint: lint-python
test: test-python
demo: demo-python

# The demo needs only this much. `--group` came with pip 25.1.
$(VENV)/.build: pyproject.toml | prerequisites
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' \
		|| { echo 'corepool needs Python 3.10 or later: set PYTHON to one' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet 'pip>=25.1'
	$(VENV)/bin/pip install --quiet --group build
	@touch $@

$(VENV)/.checks: $(VENV)/.build
	$(VENV)/bin/pip install --quiet --group lint --group test --group ecosystem
	@touch $@

$(FREE_THREADED)/bin/python:
	@$(call need,micromamba,micromamba for the free-threaded Python from conda-forge)
	micromamba create --quiet --yes --prefix $(FREE_THREADED) --channel conda-forge python-freethreading=3.14

python-module: $(VENV)/.build
	$(call develop,quick)

lint-python: $(VENV)/.checks python-module
	PYO3_PYTHON=$(PYTHON) cargo clippy --locked -p corepool-py --no-default-features -- -D warnings
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/python -m mypy.stubtest corepool._native

test-python: $(VENV)/.checks python-module
	$(VENV)/bin/pytest --quiet

demo-python: python-module
	$(VENV)/bin/python examples/python/hash_folder.py rust-core

bench-python: $(VENV)/.build
	$(call develop,release)
	$(VENV)/bin/python bench/python_tasks.py

bench-free-threaded: $(VENV)/.build $(FREE_THREADED)/bin/python
	$(call free_threaded_venv,$(TOOLS)/wheels/bench,release)
	$(TOOLS)/wheels/bench/bin/python bench/python_tasks.py

bench-python-features: $(VENV)/.build
	$(call develop,release)
	$(VENV)/bin/python bench/python_features.py
