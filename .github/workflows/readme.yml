name: README commands

on: [push, pull_request]

permissions:
  contents: read

jobs:
  sample:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      FASHION_DATA: sample
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - name: Install with make, and train
        if: runner.os != 'Windows'
        run: |
          make run TORCH=${{ runner.os == 'Linux' && 'cpu' || 'default' }}
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Install without make
        if: runner.os == 'Windows'
        run: python -m pip install -e ".[pictures]"
      - name: Run the commands
        run: |
          python data_prep.py
          python train_multiclass.py
          python train_multiclass.py --validation 0.1 --patience 5
          python train_multiclass.py --recipe cnn
          python -m fashionlab compare
          python -m fashionlab report
          python -m fashionlab predict docs/images/weights.png --run outputs/cnn --preview seen.png
