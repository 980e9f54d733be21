# Paths are relative to this file. `siftloop schema config` describes every setting.
artifacts: {artifacts}
cases: cases.jsonl
keys: keys
agent: {{kind: {kind}}}

# The instructions are read where they lie. Only `siftloop apply` and `siftloop revert` change them.
apply: ask

# Nothing is spent until you name a budget, here or with --max-usd, and agree to the estimate.
# budget: {{runs: 200, usd: 50}}

# A run cannot see your home. Open the toolchains that it needs from there.
# sandbox: {{read: [~/.cargo/bin, ~/.rustup]}}
