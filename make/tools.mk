.PHONY: bench-mcp bench-forensics

bench-mcp: build /usr/bin/time
	@test -d "$(SIFTLOOP_SAMPLES)" || { echo "bench-mcp needs real artifacts: set SIFTLOOP_SAMPLES"; exit 2; }
	scripts/install-full-tools.sh
	command -v evtxexport regfexport fsntfsinfo >/dev/null || \
		$$([ "$$(id -u)" = 0 ] || echo sudo) apt-get install -y libevtx-utils libregf-utils libfsntfs-utils
	python3 bench/mcp_tools.py $(SIFTLOOP) $(SIFTLOOP_SAMPLES) $(ARGS)

bench-forensics: build /usr/bin/time
	python3 bench/forensics.py $(SIFTLOOP)
