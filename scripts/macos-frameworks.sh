#!/bin/sh
# Writes stand-ins for the two frameworks of macOS that siftloop links, into the folder $1. Apple's own
# come only with its SDK. Each lists the symbols that its Rust bindings declare, so any other symbol
# that is missing still fails the link.
set -eu

packages=$(cargo metadata --locked --format-version 1 --filter-platform aarch64-apple-darwin)
for entry in CoreFoundation:core-foundation-sys Security:security-framework-sys; do
    name=${entry%:*}
    manifest=$(echo "$packages" | grep -o "/[^\"]*/${entry#*:}-[0-9.]*/Cargo.toml" | head -n 1)
    symbols=$(sed -nE 's/^ +pub (fn|static) (mut )?([A-Za-z0-9_]+).*/_\3/p' "${manifest%/*}"/src/*.rs | sort -u | paste -sd, -)
    mkdir -p "$1/$name.framework"
    cat >"$1/$name.framework/$name.tbd" <<END
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: '/System/Library/Frameworks/$name.framework/Versions/A/$name'
exports:
  - targets: [ arm64-macos ]
    symbols: [ $(echo "$symbols" | sed 's/,/, /g') ]
...
END
done
