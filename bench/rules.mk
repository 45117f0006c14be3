# `make bench` times the headline workloads; `make bench TABLES="wide features"` picks others.

.PHONY: bench bench-native bench-peers lint-bench

BENCH := build/bench
CONDA_PEERS := $(TOOLS)/peers
DEBIAN_PEERS := libtbb-dev libboost-dev libglib2.0-dev pkg-config default-jdk-headless
BENCH_CXX := $(CXX) -O2 -std=c++20 -pthread -Wall -Wextra -Werror
BENCH_CARGO := --locked --manifest-path bench/rust/Cargo.toml --target-dir $(BENCH)/rust

bench: bench-native $(if $(TABLES),,bench-python bench-free-threaded)

bench-native: $(BENCH)/debian_peers $(BENCH)/conda_peers $(BENCH)/Peers.class $(BENCH)/corepool
	cargo build --release $(BENCH_CARGO)
	$(PYTHON) bench/run.py $(TABLES)

bench-peers: prerequisites
	@$(call need,apt-get,the peers by hand, since they come from Debian)
	@$(call need,micromamba,micromamba for the peers from conda-forge)
	@dpkg -s $(DEBIAN_PEERS) >/dev/null 2>&1 || { apt-get update -qq && apt-get install -y -qq $(DEBIAN_PEERS); }
	@test -d $(CONDA_PEERS) || micromamba create -q -y -p $(CONDA_PEERS) -c conda-forge folly taskflow
	@mkdir -p $(BENCH)

$(BENCH)/debian_peers: bench/native/debian_peers.cpp bench/native/harness.hpp | bench-peers
	$(BENCH_CXX) $< -o $@ -ltbb $$(pkg-config --cflags --libs glib-2.0)

$(BENCH)/conda_peers: bench/native/conda_peers.cpp bench/native/harness.hpp | bench-peers
	$(BENCH_CXX) -DNDEBUG -DGLOG_USE_GLOG_EXPORT -isystem $(CONDA_PEERS)/include $< -o $@ \
		-L$(CONDA_PEERS)/lib -Wl,-rpath,$(CONDA_PEERS)/lib -lfolly -lglog -lfmt

$(BENCH)/Peers.class: bench/java/Peers.java | bench-peers
	javac -Xlint:all -Werror -d $(BENCH) $<

$(BENCH)/corepool: bench/native/corepool.cpp bench-peers
	cargo build --locked --release -p corepool-c
	$(BENCH_CXX) -Iinclude $< -o $@ -Ltarget/release -Wl,-rpath,$(CURDIR)/target/release -lcorepool

lint-bench:
	cargo fmt --check --manifest-path bench/rust/Cargo.toml
	cargo clippy $(BENCH_CARGO) -- -D warnings
