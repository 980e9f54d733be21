.PHONY: bench-runs bench-imports

bench-runs: build /usr/bin/time
	scripts/install-test-tools.sh
	scripts/install-full-tools.sh
	python3 bench/runs.py $(SIFTLOOP)

bench-imports: build /usr/bin/time
	scripts/install-test-tools.sh
	python3 bench/imports.py $(SIFTLOOP)
