# Builds one wheel for each platform, and tests it as a user would install it.
name: wheels

on:
  push:
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: stable
          manylinux: auto
          args: --release --locked --out dist
      - name: Install the wheel alone, and run the command
        run: |
          pip install dist/*.whl
          pullback measure examples/xor.onnx --manifold torus --out out
          pullback report out
      - name: Test it against closed forms, JAX and PyTorch
        env:
          PYTHONUTF8: 1
        run: |
          pip install jax mpmath onnx onnxscript pillow pytest scipy torch
          pytest --quiet tests/test_oracles.py tests/test_geodesics.py tests/test_numbers.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
