.PHONY: header c-library lint-c test-c

lint: lint-c
test: test-c

# The tests use the debug library, for its assertions.
C_OUT := build/c
C_LIB := $(CURDIR)/target/debug
C_WARNINGS := -Wall -Wextra -Wpedantic -Werror
C_FLAGS := -g -pthread -D_GNU_SOURCE -Iinclude -Itests/c $(C_WARNINGS) $(SANITIZE)
C_LINK := -L$(C_LIB) -Wl,-rpath,$(C_LIB) -lcorepool
C_HEADERS := $(wildcard include/*.h include/*.hpp include/corepool/* tests/c/*.h)

header: prerequisites
	COREPOOL_WRITE_HEADER=1 cargo test -p corepool-c --test header

c-library: prerequisites
	cargo build --locked -p corepool-c

lint-c: prerequisites
	cargo test --locked -p corepool-c --test header
	$(CC) -std=c99 $(C_WARNINGS) -fsyntax-only -x c include/corepool.h

$(C_OUT)/c-tests: $(wildcard tests/c/*.c) $(C_HEADERS) | c-library
	@mkdir -p $(@D)
	$(CC) -std=c99 $(C_FLAGS) -Wno-unused-parameter $(filter %.c,$^) $(C_LINK) -o $@

$(C_OUT)/cpp-tests: $(wildcard tests/cpp/*.?pp) tests/c/harness.c $(C_HEADERS) | c-library
	@mkdir -p $(@D)
	$(CC) -std=c99 $(C_FLAGS) -c tests/c/harness.c -o $(@D)/harness.o
	$(CXX) -std=c++17 $(C_FLAGS) $(filter %.cpp,$^) $(@D)/harness.o $(C_LINK) -o $@

test-c: $(C_OUT)/c-tests $(C_OUT)/cpp-tests
	$(C_OUT)/c-tests
	$(C_OUT)/cpp-tests
