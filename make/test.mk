.PHONY: test test-full test-soak fuzz lint lint-python

# Tests on third-party samples run when SIFTLOOP_SAMPLES names them, and show as ignored otherwise.
ifdef SIFTLOOP_SAMPLES
override SIFTLOOP_SAMPLES := $(abspath $(SIFTLOOP_SAMPLES))
export SIFTLOOP_SAMPLES
endif

TEST := $(CARGO) test --workspace --locked --no-fail-fast

test:
	scripts/install-test-tools.sh
	$(CARGO) build --workspace --locked
	$(TEST)
	$(if $(SIFTLOOP_SAMPLES),$(TEST) -- --ignored samples_,@echo "Skipped the tests on samples: SIFTLOOP_SAMPLES is not set.")

# What needs a browser, plaso, Volatility, Temporal or another agent program.
test-full:
	scripts/install-test-tools.sh
	scripts/install-full-tools.sh
	$(CARGO) build --workspace --locked
	$(TEST) -- --ignored full_
	$(MAKE) test-temporal

# A hundred kills at random moments, and other long tests.
test-soak:
	scripts/install-test-tools.sh
	$(CARGO) build --workspace --locked
	$(TEST) -- --ignored soak_

.tools/fuzz/bin/cargo-fuzz:
	$(CARGO) install --locked --debug --root .tools/fuzz cargo-fuzz

# The workspace has no unsafe code, so no sanitizer is needed, and with it no nightly toolchain.
SECONDS ?= 60
fuzz: .tools/fuzz/bin/cargo-fuzz
	for target in $$($< list); do $< run --sanitizer none $$target -- -max_total_time=$(SECONDS) -timeout=20 || exit 1; done

.tools/lint/bin/mypy:
	python3 -m venv .tools/lint
	.tools/lint/bin/pip install --quiet ruff mypy

lint: lint-python
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings

lint-python: .tools/lint/bin/mypy
	.tools/lint/bin/ruff check .
	git ls-files '*.py' | grep -vE '(^|/)tests?/|(^|/)test_' | xargs -n 1 .tools/lint/bin/mypy --strict --ignore-missing-imports --no-error-summary
