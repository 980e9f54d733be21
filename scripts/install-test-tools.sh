#!/bin/sh
# Installs the programs that `make test` drives. It does nothing when they are there.
set -eu
cd "$(dirname "$0")/.."

CLAUDE_VERSION=2.1.358

# missing PROGRAM:PACKAGE...: the packages of those programs that are not on PATH.
missing() {
    for entry; do
        command -v "${entry%:*}" >/dev/null || printf ' %s' "${entry#*:}"
    done
}

# shellcheck disable=SC2086
if [ "$(uname)" = Darwin ]; then
    packages=$(missing fls:sleuthkit yara:yara tshark:wireshark jq:jq xz:xz npm:node)
    [ -z "$packages" ] || brew install --quiet --formula $packages
else
    packages=$(missing bwrap:bubblewrap fls:sleuthkit yara:yara tshark:tshark jq:jq strings:binutils file:file xxd:xxd \
        xz:xz-utils evtxinfo:libevtx-utils sccainfo:libscca-utils ewfverify:ewf-tools regripper:regripper git:git \
        openssl:openssl perl:perl python3:python3 npm:npm)
    if [ -n "$packages" ]; then
        if [ "$(id -u)" = 0 ]; then as_root=; else as_root=sudo; fi
        $as_root apt-get update -qq
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
    fi
fi

# Claude Code's licence does not let us ship it, so it comes from npm.
if ! grep -qs "\"version\": \"$CLAUDE_VERSION\"" .tools/claude/node_modules/@anthropic-ai/claude-code/package.json; then
    mkdir -p .tools/claude
    npm install --prefix .tools/claude --no-audit --no-fund --loglevel error \
        "@anthropic-ai/claude-code@$CLAUDE_VERSION"
fi
