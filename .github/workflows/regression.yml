name: regression

on:
  pull_request:
  # A pull request can read main's cache, and so finds its base's runs there.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  regress:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/regress
        with:
          # The rule-based baseline needs no secret.
          skip-forks: "false"
