# Tests every change on Linux and macOS, and publishes a tag. docs/releasing.md lists its settings.
name: Annals

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  RELEASES: ${{ github.server_url }}/${{ github.repository }}/releases
  KEYS: ${{ vars.UPDATE_KEYS }}

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, command: .ci/run }
          - { os: macos-15, command: cargo test --locked }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --no-self-update --component clippy,rustfmt
      - run: ${{ matrix.command }}

  wheels:
    if: github.event_name == 'push'
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --no-self-update --target ${{ matrix.target }}
      - run: release/build.py ${{ matrix.target }} --only wheels --releases "$RELEASES" --keys "$KEYS"
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.target }}", path: target/dist/*.whl, if-no-files-found: error }

  publish:
    if: github.ref_type == 'tag'
    needs: [test, wheels]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 24, registry-url: "https://registry.npmjs.org", package-manager-cache: false }
      - uses: actions/download-artifact@v5
        with: { path: target/dist, merge-multiple: true }
      - run: release/build.py --only packages --releases "$RELEASES"
      - name: Sign, and check against the tag and the built-in keys
        working-directory: target/dist
        env:
          SECRET_KEY: ${{ secrets.MINISIGN_SECRET_KEY }}
          PASSWORD: ${{ secrets.MINISIGN_PASSWORD }}
        run: |
          test "v$(jq -r .version update.json)" = "$GITHUB_REF_NAME"
          sudo apt-get update -qq
          sudo apt-get install -y -qq minisign
          (umask 077 && printenv SECRET_KEY >"$RUNNER_TEMP/key")
          printenv PASSWORD | minisign -S -s "$RUNNER_TEMP/key" -m update.json
          rm "$RUNNER_TEMP/key"
          minisign -V -P "${KEYS%% *}" -m update.json
          mkdir wheels npm
          mv ./*.whl wheels
          mv ./*.tgz npm
      - name: GitHub
        env:
          GH_TOKEN: ${{ github.token }}
        run: find target/dist -maxdepth 1 -type f -exec gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes {} +
      - name: PyPI
        uses: pypa/gh-action-pypi-publish@release/v1
        with: { packages-dir: target/dist/wheels }
      - name: npm, with the launcher last
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: for package in ./target/dist/npm/annals-[a-z]*.tgz ./target/dist/npm/annals-[0-9]*.tgz; do npm publish "$package"; done
      - name: Homebrew
        if: vars.HOMEBREW_TAP
        env:
          GH_TOKEN: ${{ secrets.HOMEBREW_TAP_TOKEN }}
          FORMULA: repos/${{ vars.HOMEBREW_TAP }}/contents/Formula/annals.rb
        run: |
          replaced=$(gh api "$FORMULA" --jq .sha) || replaced=
          gh api --method PUT "$FORMULA" -f message="annals $GITHUB_REF_NAME" -f content="$(base64 -w0 target/dist/annals.rb)" ${replaced:+-f "sha=$replaced"}
