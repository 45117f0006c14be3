# Each language keeps its own rules beside its code, and adds to the targets below.

PYTHON ?= python3
TOOLS := $(CURDIR)/.tools

.NOTPARALLEL:
.PHONY: help demo test lint prerequisites clean

help:
	@echo 'make demo      build, then hash this folder from Rust, C and Python'
	@echo 'make demo-ops  run a service under changing load, with its dashboard'
	@echo 'make test      lint and test everything that needs no system package'
	@echo 'make bench     time corepool beside its peers'
	@echo 'make soak      run a billion tasks through a random mix of every operation'
	@echo 'make dist      make an archive of the C library that needs no Rust'

# $(call need,program,what to install)
need = command -v $(1) >/dev/null || { echo 'corepool needs $(1): install $(2)' >&2; exit 1; }

prerequisites:
	@$(call need,cargo,Rust 1.95 or later)
	@$(call need,$(PYTHON),Python 3.10 or later)
	@$(call need,$(CC),a C compiler)
	@$(call need,$(CXX),a C++ compiler)

demo: prerequisites
lint: prerequisites
test: prerequisites lint

clean:
	rm -rf target build dist .tools

include rust-core/rules.mk ops/rules.mk ffi-c/rules.mk python/rules.mk bench/rules.mk tests/docs/rules.mk
include tests/conformance/rules.mk tests/python/soak.mk
