.PHONY: soak-python

soak: soak-python

SOAK_PYTHON_TASKS ?= 3000000
SOAK_PYTHON_CYCLES ?= 10000
FREE_THREADED := $(TOOLS)/python-freethreading-3.14
SOAK_VENV := $(TOOLS)/wheels/soak

$(FREE_THREADED)/bin/python:
	@$(call need,micromamba,micromamba for the free-threaded Python from conda-forge)
	micromamba create --quiet --yes --prefix $(FREE_THREADED) --channel conda-forge python-freethreading=3.14

soak-python: $(VENV)/.build $(FREE_THREADED)/bin/python
	$(FREE_THREADED)/bin/python -m venv --clear $(SOAK_VENV)
	$(VENV)/bin/maturin build --quiet --locked --profile quick --target-dir target/soak \
		--interpreter $(FREE_THREADED)/bin/python --out $(SOAK_VENV)
	$(SOAK_VENV)/bin/pip install --quiet --disable-pip-version-check $(SOAK_VENV)/*.whl pytest pytest-timeout
	COREPOOL_TASKS=$(SOAK_PYTHON_TASKS) COREPOOL_CYCLES=$(SOAK_PYTHON_CYCLES) COREPOOL_SEED=$(SOAK_SEED) \
		$(SOAK_VENV)/bin/pytest --quiet --capture=no --timeout=0 tests/python/stress
