# Compiles and links every program and test for macOS, on Linux. It runs none of them.
MACOS := aarch64-apple-darwin
MACOS_TOOLS := $(CURDIR)/.tools/macos
# conda-forge has the compiler and the macOS library of this version as a pair.
RUST_VERSION := 1.96.0

.PHONY: check-macos
$(MACOS_TOOLS)/rust/bin/rustc:
	micromamba create --quiet --yes --prefix $(MACOS_TOOLS)/rust --channel conda-forge \
		rust=$(RUST_VERSION) rust-std-$(MACOS)=$(RUST_VERSION)

# The linker of Zig 0.15 crashes on the assembly code of aws-lc.
$(MACOS_TOOLS)/zig/bin/cargo-zigbuild:
	python3 -m venv $(MACOS_TOOLS)/zig
	$(MACOS_TOOLS)/zig/bin/pip install --quiet --disable-pip-version-check cargo-zigbuild==0.24.1 ziglang==0.16.0

# Nothing is optimised, since nothing is run.
UNOPTIMISED := $(foreach package,"*" siftloop-evidence siftloop-blamer siftloop-gate siftloop-bench-search,\
	--config 'profile.dev.package.$(package).opt-level=0')

check-macos: $(MACOS_TOOLS)/rust/bin/rustc $(MACOS_TOOLS)/zig/bin/cargo-zigbuild
	scripts/macos-frameworks.sh $(MACOS_TOOLS)/frameworks
	PATH="$(MACOS_TOOLS)/zig/bin:$(MACOS_TOOLS)/rust/bin:$$PATH" CARGO_INCREMENTAL=0 \
		RUSTFLAGS="-L framework=$(MACOS_TOOLS)/frameworks" \
		cargo zigbuild --workspace --bins --tests --locked --target $(MACOS) --target-dir $(TARGET)/macos $(UNOPTIMISED)
	file $(TARGET)/macos/$(MACOS)/debug/siftloop | grep 'Mach-O 64-bit.*arm64'
