# For a tag such as v0.2.0: builds the wheels and archives, tries them, and attaches them to a draft release.
# Not yet run on GitHub. .ci/release lints it, and runs packaging/build on x86-64.
name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # A binary needs about the glibc that it was built on, and Debian 12's is older than the runner's.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update -qq && apt-get install -y -qq python3-venv
      - run: packaging/build dist
      - name: The tag is the version in Cargo.toml
        run: ls dist/retrysafe-"${GITHUB_REF_NAME#v}"-*.tar.gz
      - uses: actions/upload-artifact@v4
        with: { name: "dist-${{ matrix.runner }}", path: dist }

  try:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { name: "dist-${{ matrix.runner }}", path: dist }
      - id: wheel
        run: echo "path=$(ls "$PWD"/dist/*.whl)" >>"$GITHUB_OUTPUT"
      - uses: ./.github/actions/retrysafe
        with:
          wheel: ${{ steps.wheel.outputs.path }}
          args: demo
          artifact: demo-${{ matrix.runner }}

  draft:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { pattern: dist-*, path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
