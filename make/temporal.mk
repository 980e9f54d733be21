# The Temporal executor is a workspace of its own, and no other target builds it.
TEMPORAL_SERVER := .tools/temporal/bin/temporal
TEMPORAL_CARGO = --locked --manifest-path crates/temporal/Cargo.toml --target-dir $(TARGET)/temporal

.PHONY: temporal test-temporal bench-temporal
temporal:
	$(CARGO) build --release $(TEMPORAL_CARGO)

$(TEMPORAL_SERVER):
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/temporal --channel conda-forge temporalio-cli=1.7.0

test-temporal: $(TEMPORAL_SERVER)
	scripts/install-test-tools.sh
	scripts/install-full-tools.sh
	$(CARGO) build --locked --workspace
	$(CARGO) test $(TEMPORAL_CARGO)

# The agent sleeps, so the debug build of the tests will do.
bench-temporal: $(TEMPORAL_SERVER)
	$(CARGO) build $(TEMPORAL_CARGO)
	python3 bench/temporal.py $(TARGET)/temporal/debug/siftloop-temporal $(TEMPORAL_SERVER)
