.PHONY: lint-rust test-rust

lint: lint-rust
test: test-rust

lint-rust: prerequisites
	cargo fmt --all --check
	PYO3_PYTHON=$(PYTHON) cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps -p corepool

test-rust: prerequisites
	cargo test --locked -p corepool
