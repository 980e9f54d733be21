name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    needs: test
    strategy:
      matrix:
        include:
          # An older C library, so that the binaries start on older systems too.
          - { runner: ubuntu-24.04, container: "rust:1.95.0-bullseye" }
          - { runner: ubuntu-24.04-arm, container: "rust:1.95.0-bullseye" }
          - { runner: macos-26, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v6
      - if: runner.os == 'macOS'
        run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: make dist
      - name: The archive proves a gain, outside the checkout
        run: |
          mkdir "$RUNNER_TEMP/try" && cd "$RUNNER_TEMP/try"
          tar -xzf "$GITHUB_WORKSPACE"/dist/*.tar.gz --strip-components 1
          ./siftloop demo
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*.tar.gz ./*.sha256
        env:
          GH_TOKEN: ${{ github.token }}
