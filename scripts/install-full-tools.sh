#!/bin/sh
# Installs the heavy programs that `make test-full` and the benchmarks drive, under .tools/.
# It does nothing when they are there.
set -eu
cd "$(dirname "$0")/.."

# venv NAME REQUIREMENT...: a Python environment in .tools/NAME that holds those requirements.
venv() {
    folder=.tools/$1
    shift
    [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ] && return
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check --prefer-binary --no-compile "$@"
    echo "$*" >"$folder/installed"
}

venv mcp-client mcp==2.4.1
venv volatility volatility3==2.28.2
venv plaso plaso==20260720
venv pysigma pysigma==2.0.1
venv otlp opentelemetry-proto

if ! command -v chromium >/dev/null; then
    if [ "$(id -u)" = 0 ]; then as_root=; else as_root=sudo; fi
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium
fi
[ -d .tools/browser/node_modules/playwright-core ] ||
    npm install --prefix .tools/browser --no-audit --no-fund --loglevel error playwright-core@1.64.1

# The agent programs besides Claude Code, at the versions that their harnesses name.
agents="@openai/codex@0.177.4 opencode-ai@1.19.5 @google/gemini-cli@0.72.0 @github/copilot@1.0.102"
if [ "$(cat .tools/agents/installed 2>/dev/null)" != "$agents" ]; then
    # shellcheck disable=SC2086
    npm install --prefix .tools/agents --no-audit --no-fund --loglevel error $agents
    # OpenCode needs ripgrep, and Codex ships it.
    ln -sf "$(find "$PWD/.tools/agents/node_modules/@openai" -type f -name rg | head -n 1)" .tools/agents/node_modules/.bin/rg
    echo "$agents" >.tools/agents/installed
fi

[ -x .tools/actionlint/bin/actionlint ] ||
    micromamba create --quiet --yes --prefix "$PWD/.tools/actionlint" --channel conda-forge actionlint
