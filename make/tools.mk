.PHONY: bench-mcp bench-tools bench-casework

bench-mcp: build /usr/bin/time
	@test -d "$(SIFTLOOP_SAMPLES)" || { echo "bench-mcp needs real artifacts: set SIFTLOOP_SAMPLES"; exit 2; }
	scripts/install-full-tools.sh
	command -v evtxexport regfexport fsntfsinfo >/dev/null || \
		$$([ "$$(id -u)" = 0 ] || echo sudo) apt-get install -y libevtx-utils libregf-utils libfsntfs-utils
	python3 bench/mcp_tools.py $(SIFTLOOP) $(SIFTLOOP_SAMPLES) $(ARGS)

bench-tools: build
	@test -d "$(SIFTLOOP_SAMPLES)" || { echo "bench-tools needs real artifacts: set SIFTLOOP_SAMPLES"; exit 2; }
	scripts/install-test-tools.sh
	scripts/install-full-tools.sh
	python3 bench/toolbox.py $(SIFTLOOP) $(SIFTLOOP_SAMPLES) $(ARGS)

bench-casework: build /usr/bin/time
	scripts/install-test-tools.sh
	python3 bench/casework.py $(SIFTLOOP) $(ARGS)
