.PHONY: soak-python

soak: soak-python

SOAK_PYTHON_TASKS ?= 3000000
SOAK_PYTHON_CYCLES ?= 10000
SOAK_VENV := $(TOOLS)/wheels/soak

soak-python: $(VENV)/.build $(FREE_THREADED)/bin/python
	$(call free_threaded_venv,$(SOAK_VENV),quick)
	$(SOAK_VENV)/bin/pip install --quiet --disable-pip-version-check pytest pytest-timeout
	COREPOOL_TASKS=$(SOAK_PYTHON_TASKS) COREPOOL_CYCLES=$(SOAK_PYTHON_CYCLES) COREPOOL_SEED=$(SOAK_SEED) \
		$(SOAK_VENV)/bin/pytest --quiet --capture=no --timeout=0 tests/python/stress
