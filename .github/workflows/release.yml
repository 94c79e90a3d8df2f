name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

jobs:
  build:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: The tag is the version, and the changelog has it
        run: |
          grep -Fx "__version__ = \"${GITHUB_REF_NAME#v}\"" poseseg/__init__.py
          grep -Fx "## ${GITHUB_REF_NAME#v}" CHANGELOG.md
      - run: .ci/run
      - run: .ci/wheel dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error

  # A job of its own, so that no code of the project or its dependencies runs with the right to publish.
  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
