.PHONY: header abi dist c-library demo-c lint-c test-c test-c-suites test-c-hazards

demo: demo-c
lint: lint-c
test: test-c

# The tests use the debug library, for its assertions. The suites in .ci override these four.
C_OUT := build/c
C_LIB := $(CURDIR)/target/debug
C_SANITIZE :=
C_RUNNER :=

C_WARNINGS := -Wall -Wextra -Wpedantic -Werror
C_FLAGS := -g -pthread -Iinclude $(C_WARNINGS) $(C_SANITIZE)
C_COMPILE := $(CC) -std=c99 -D_GNU_SOURCE $(C_FLAGS)
CXX_COMPILE := $(CXX) -std=c++17 $(C_FLAGS)
# A callback's signature is fixed, and few tests need all of it.
C_TEST_FLAGS := -Itests/c -Wno-unused-parameter
C_LINK := -L$(C_LIB) -Wl,-rpath,$(C_LIB) -lcorepool
C_HEADERS := $(wildcard include/*.h include/*.hpp include/corepool/* tests/c/*.h tests/cpp/*.hpp)
C_SUPPORT := tests/c/harness.c tests/c/fixtures.c
C_EXAMPLES := $(addprefix $(C_OUT)/,hash_folder daemon word_count)
C_STRICT := $(C_WARNINGS) -Wconversion -Wshadow -fsyntax-only

header: prerequisites
	COREPOOL_WRITE_HEADER=1 cargo test -p corepool-c --test header

abi: header c-library
	$(PYTHON) ffi-c/abi.py $(C_LIB)/libcorepool.so --record

c-library: prerequisites
	cargo build --locked -p corepool-c

demo-c: c-library $(C_OUT)/hash_folder
	$(C_OUT)/hash_folder .

lint-c: c-library
	cargo clippy --locked -p corepool-c --no-default-features -- -D warnings
	cargo test --locked -p corepool-c --test header
	$(PYTHON) ffi-c/abi.py $(C_LIB)/libcorepool.so
	$(CC) -std=c99 $(C_STRICT) -x c include/corepool.h
	$(CXX) -std=c++17 $(C_STRICT) -x c++ include/corepool.hpp
	echo 'void f(void) { corepool_execute(0, 0, 0); }' | \
		$(CC) -include include/corepool.h -S -o /dev/null -x c - 2>&1 | grep -q unused-result

test-c: c-library test-c-suites test-c-hazards $(C_OUT)/allocations
	$(C_OUT)/allocations

test-c-suites: $(C_OUT)/c-tests $(C_OUT)/cpp-tests $(C_EXAMPLES)
	$(C_RUNNER) $(C_OUT)/c-tests
	$(C_RUNNER) $(C_OUT)/cpp-tests
	bash tests/c/examples.sh $(C_OUT) $(C_RUNNER)

test-c-hazards: $(C_OUT)/hazard-tests $(C_OUT)/reload $(C_OUT)/static_pool
	$(C_RUNNER) $(C_OUT)/hazard-tests
	timeout 120 $(C_RUNNER) $(C_OUT)/reload $(C_LIB)/libcorepool.so
	timeout 120 $(C_RUNNER) $(C_OUT)/static_pool
	timeout 120 $(C_RUNNER) $(C_OUT)/static_pool exit

$(C_OUT):
	mkdir -p $@

$(C_OUT)/c-tests: $(wildcard tests/c/*.c)
$(C_OUT)/hazard-tests: $(wildcard tests/c/hazards/*.c) $(C_SUPPORT)
$(C_OUT)/races: tests/c/programs/races.c
$(C_OUT)/c-tests $(C_OUT)/hazard-tests $(C_OUT)/races: $(C_HEADERS) | $(C_OUT)
	$(C_COMPILE) $(C_TEST_FLAGS) $(filter %.c,$^) $(C_LINK) -o $@

$(C_OUT)/cpp-tests: $(wildcard tests/cpp/*.cpp) tests/c/harness.c tests/c/peers.c $(C_HEADERS) | $(C_OUT)
	$(C_COMPILE) -c tests/c/harness.c -o $(@D)/harness.o
	$(C_COMPILE) -c tests/c/peers.c -o $(@D)/peers.o
	$(CXX_COMPILE) -Itests/c $(filter %.cpp,$^) $(@D)/harness.o $(@D)/peers.o $(C_LINK) -o $@

$(C_OUT)/reload: tests/c/programs/reload.c $(C_HEADERS) | $(C_OUT)
	$(C_COMPILE) $< -ldl -o $@

$(C_OUT)/%: tests/cpp/programs/%.cpp $(C_HEADERS) | $(C_OUT)
	$(CXX_COMPILE) $< $(C_LINK) -o $@

$(C_OUT)/%: examples/c/%.c $(C_HEADERS) | $(C_OUT)
	$(C_COMPILE) $< $(C_LINK) -o $@

$(C_OUT)/%: examples/cpp/%.cpp $(C_HEADERS) | $(C_OUT)
	$(CXX_COMPILE) $< $(C_LINK) -o $@

C_VERSION = $(shell sed -n 's/.*define COREPOOL_VERSION_STRING "\(.*\)"/\1/p' include/corepool.h)
DIST_NAME = corepool-$(C_VERSION)-linux-$(shell uname -m)

dist:
	@$(call need,cmake,CMake 3.16 or later)
	cmake -S . -B build/dist -DCMAKE_INSTALL_LIBDIR=lib
	cmake --build build/dist
	rm -rf dist/$(DIST_NAME)
	cmake --install build/dist --prefix $(CURDIR)/dist/$(DIST_NAME)
	tar -C dist --owner=0 --group=0 -czf dist/$(DIST_NAME).tar.gz $(DIST_NAME)
