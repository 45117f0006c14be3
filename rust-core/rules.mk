.PHONY: demo-rust lint-rust test-rust test-loom soak soak-rust

demo: demo-rust
lint: lint-rust
test: test-rust test-loom
soak: soak-rust

demo-rust: prerequisites
	cargo run --locked --quiet -p corepool --example hash_folder -- .

lint-rust: prerequisites
	cargo fmt --all --check
	PYO3_PYTHON=$(PYTHON) cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps -p corepool

test-rust: prerequisites
	cargo test --locked -p corepool

# The flag would rebuild everything else, hence a target directory of its own.
test-loom: prerequisites
	RUSTFLAGS='--cfg loom' cargo test --locked --profile quick --target-dir target/loom -p corepool --test loom

SOAK_TASKS ?= 1000000000
SOAK_CYCLES ?= 100000
SOAK_SEED ?= $(shell date +%s)
STRESS = cargo test --locked --profile quick -p corepool --test stress

# Once on every CPU, and once pinned to the first that this process may use.
soak-rust: prerequisites
	$(STRESS) --no-run
	export COREPOOL_TASKS=$(SOAK_TASKS) COREPOOL_CYCLES=$(SOAK_CYCLES) COREPOOL_SEED=$(SOAK_SEED) && \
	$(STRESS) -- --nocapture && \
	taskset -c "$$(awk -F '[\t,-]' '/^Cpus_allowed_list/ { print $$2 }' /proc/self/status)" $(STRESS) -- --nocapture
