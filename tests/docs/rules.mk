.PHONY: test-docs

test: test-docs

test-docs: c-library python-module
	CC='$(CC)' CXX='$(CXX)' $(VENV)/bin/python tests/docs/run_examples.py $(C_LIB)
