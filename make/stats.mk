.PHONY: regression aggregate eval ablate bench-search bench-search-command bench-pace simulator

# What `make regression` compares with: where this branch left main, or else the last commit.
AGAINST ?= $(shell git merge-base HEAD origin/main 2>/dev/null || echo HEAD)
ARMS ?= none working

regression: build
	$(SIFTLOOP) regress --against $(AGAINST) $(strip $(SPENDING))

aggregate: build
	$(SIFTLOOP) compare $(ARMS) $(strip $(SPENDING))

# The bare agent against Protocol SIFT.
eval: build
	$(SIFTLOOP) compare none working $(strip $(SPENDING))

ablate: build
	$(SIFTLOOP) ablate $(strip $(SPENDING))

simulator:
	$(CARGO) build --release --locked -p siftloop-bench-search

.tools/gepa/installed:
	python3 -m venv .tools/gepa
	.tools/gepa/bin/pip install --quiet gepa==0.1.4
	touch $@

bench-search: simulator .tools/gepa/installed
	.tools/gepa/bin/python bench/search/run.py $(TARGET)/release/bench-search

bench-pace: simulator
	python3 bench/search/pace.py $(TARGET)/release/bench-search

bench-search-command: build simulator
	python3 bench/search/through_command.py $(SIFTLOOP) $(TARGET)/release/bench-search
