.PHONY: conformance conformance-rust

# Options for run.py, such as `--seed 5000 --count 100000`.
CONFORMANCE ?=

build/conformance/Oracle.class: $(wildcard tests/conformance/jdk/*.java)
	@$(call need,javac,a JDK of version 17 or later)
	javac -Xlint:all -Werror -d $(@D) $^

build/conformance/conformance-c: tests/conformance/interpreters/c.c include/corepool.h | c-library
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE $(C_FLAGS) -Wno-unused-parameter $< $(C_LINK) -o $@

conformance-rust: prerequisites
	cargo build --locked -p corepool-conformance

conformance: build/conformance/Oracle.class build/conformance/conformance-c conformance-rust python-module
	$(VENV)/bin/python tests/conformance/run.py $(CONFORMANCE)
