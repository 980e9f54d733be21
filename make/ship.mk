.PHONY: dist check-licences bench bench-commands bench-overhead

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# `package.metadata.binstall` in crates/siftloop/Cargo.toml describes this name and layout.
ARCHIVE = siftloop-$(VERSION)-$(shell rustc --print host-tuple)
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)
STAGES := $(addprefix siftloop-,run trace score blame rewrite gate ledger)

dist:
	$(CARGO) build --release --locked $(addprefix --bin ,siftloop $(STAGES))
	rm -rf dist
	mkdir -p dist/$(ARCHIVE)/completions
	cp $(addprefix $(TARGET)/release/,siftloop $(STAGES)) dist/$(ARCHIVE)
	cp -R README.md ACCURACY.md CHANGELOG.md LICENSE docs dist/$(ARCHIVE)
	cp $$(find crates -name 'NOTICE*') dist/$(ARCHIVE)
	for shell in bash zsh fish; do $(SIFTLOOP) completions $$shell > dist/$(ARCHIVE)/completions/siftloop.$$shell; done
	cd dist && COPYFILE_DISABLE=1 tar -czf $(ARCHIVE).tar.gz $(ARCHIVE) && rm -r $(ARCHIVE) && $(SHA256) *.tar.gz > $(ARCHIVE).sha256

.tools/deny/bin/cargo-deny:
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix $(CURDIR)/.tools/deny --channel conda-forge cargo-deny; \
	else $(CARGO) install --locked --root .tools/deny cargo-deny; fi

check-licences: .tools/deny/bin/cargo-deny
	.tools/deny/bin/cargo-deny --locked check --hide-inclusion-graph licenses sources

.tools/promptfoo/node_modules/.bin/promptfoo:
	npm install --prefix .tools/promptfoo --ignore-scripts --no-audit --no-fund --silent promptfoo@0.121.20

/usr/bin/time:
	$$([ "$$(id -u)" = 0 ] || echo sudo) apt-get install -y time

bench-overhead: build /usr/bin/time .tools/promptfoo/node_modules/.bin/promptfoo
	python3 bench/overhead.py $(SIFTLOOP) .tools/promptfoo/node_modules/.bin/promptfoo

bench-commands: build /usr/bin/time
	python3 bench/commands.py $(SIFTLOOP)

# All that docs/performance.md reports.
bench: $(addprefix bench-,runs overhead commands imports forensics pace evidence ledger report mcp temporal)
