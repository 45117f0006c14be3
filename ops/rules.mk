.PHONY: lint-ops test-ops demo-ops

lint: lint-ops
test: test-ops

lint-ops: prerequisites
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps -p corepool-ops

test-ops: prerequisites
	cargo test --locked -p corepool-ops
