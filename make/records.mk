# Traces, the ledger, leaks and the report.
.PHONY: leak-scan pre-submit judge-validate bench-ledger bench-report

LABELS ?= labels.csv

# Every file that git would not ignore. `siftloop leak-scan` alone reads what is staged.
leak-scan: build
	$(SIFTLOOP) leak-scan .

pre-submit: leak-scan verify-ledger lint test

judge-validate: build
	$(SIFTLOOP) judge --validate $(LABELS) $(ARGS)

bench-ledger:
	$(CARGO) bench --locked -p siftloop-ledger --bench ledger

bench-report: build
	scripts/install-test-tools.sh
	scripts/install-full-tools.sh
	bench/report.sh $(SIFTLOOP)
