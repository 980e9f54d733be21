name: siftloop regress
description: Fails when a change makes an agent's instructions worse on held-out cases.

inputs:
  against:
    description: The git revision to compare with.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  suite:
    description: The suite's file.
    default: siftloop.yaml
  max-usd:
    description: The most that one check may spend. A paid agent needs it, or a budget in the suite.
    default: ""
  anthropic-api-key:
    description: The key for a `claude` agent. Given one, the action installs the Claude Code CLI.
    default: ""
  skip-forks:
    description: Skip pull requests from forks and from Dependabot, which get no secrets.
    default: "true"

outputs:
  outcome:
    description: worse, no_worse, undecided or skipped.
    value: ${{ steps.gate.outputs.outcome || steps.fork.outputs.outcome }}
  junit:
    description: The path of the JUnit XML file.
    value: ${{ runner.temp }}/regress.xml

runs:
  using: composite
  steps:
    - id: fork
      if: >-
        inputs.skip-forks == 'true' && github.event.pull_request &&
        (github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]')
      shell: bash
      run: |
        notice="Skipped: this pull request gets no secrets, so the instructions were not tested."
        echo "::warning title=siftloop regress::$notice"
        printf '## siftloop regress\n\n%s\n' "$notice" >>"$GITHUB_STEP_SUMMARY"
        echo outcome=skipped >>"$GITHUB_OUTPUT"

    - id: paths
      if: steps.fork.outcome == 'skipped'
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
      run: |
        echo "store=$(realpath "$(dirname "$SUITE")")/.siftloop" >>"$GITHUB_OUTPUT"
        cd "$GITHUB_ACTION_PATH/../../.."
        sources=$(find Cargo.toml Cargo.lock crates scorers protocol-sift -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "sources=${sources%% *}" >>"$GITHUB_OUTPUT"

    - id: program
      if: steps.fork.outcome == 'skipped'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/siftloop
        key: siftloop-program-${{ runner.os }}-${{ runner.arch }}-${{ steps.paths.outputs.sources }}

    - if: steps.fork.outcome == 'skipped' && steps.program.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.95.0 --profile minimal
        cargo +1.95.0 install --locked --path "$GITHUB_ACTION_PATH/../../../crates/siftloop" --root "$RUNNER_TEMP/siftloop"

    - if: steps.fork.outcome == 'skipped' && steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/siftloop
        key: ${{ steps.program.outputs.cache-primary-key }}

    - if: steps.fork.outcome == 'skipped'
      shell: bash
      env:
        NEEDS_CLAUDE: ${{ inputs.anthropic-api-key != '' }}
      run: |
        sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
        # Ubuntu 24.04 keeps user namespaces from the sandbox unless this is switched off.
        sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
        if [ "$NEEDS_CLAUDE" = true ]; then npm install --global @anthropic-ai/claude-code@2.1.358; fi

    # Runs are stored by what they saw, so any earlier store is safe to start from.
    - id: runs
      if: steps.fork.outcome == 'skipped'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.paths.outputs.store }}
        key: siftloop-runs-${{ inputs.against }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          siftloop-runs-${{ inputs.against }}-
          siftloop-runs-

    - id: gate
      if: steps.fork.outcome == 'skipped'
      shell: bash
      env:
        AGAINST: ${{ inputs.against }}
        SUITE: ${{ inputs.suite }}
        MAX_USD: ${{ inputs.max-usd }}
        API_KEY: ${{ inputs.anthropic-api-key }}
      run: '"$GITHUB_ACTION_PATH/gate.sh" "$RUNNER_TEMP/siftloop/bin/siftloop"'

    # Paid runs are saved when the gate fails, too.
    - if: always() && (steps.gate.outcome == 'success' || steps.gate.outcome == 'failure')
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.paths.outputs.store }}
        key: ${{ steps.runs.outputs.cache-primary-key }}
