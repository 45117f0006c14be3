.PHONY: lint-ops test-ops demo-ops

lint: lint-ops
test: test-ops

lint-ops: prerequisites
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps -p corepool-ops

test-ops: prerequisites
	cargo test --locked -p corepool-ops

# A service under changing load, with its dashboard at http://127.0.0.1:9100.
demo-ops: prerequisites
	cargo run --locked -p corepool-ops --example service -- examples/ops/pools.toml
