"""Make a virtual environment that fashionlab can be installed in, or say why there is none.

This has to run on the old Pythons that it turns away.
"""

import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

OLDEST = (3, 14)


def is_usable(python: Path) -> bool:
    check = f"import sys, pip; sys.exit(sys.version_info < {OLDEST})"
    return (
        python.exists()
        and subprocess.run([python, "-c", check], capture_output=True).returncode == 0
    )


def main(folder: Path) -> None:
    if is_usable(folder / "bin" / "python"):
        return
    if sys.version_info < OLDEST:
        found = platform.python_version()
        sys.exit(
            f"error: fashionlab needs Python 3.14 or newer, and this is {found}. "
            "Install one from python.org, then name it: make run PYTHON=python3.15"
        )
    if sys.platform == "darwin" and platform.machine() != "arm64":
        sys.exit(
            "error: PyTorch has no recent build for Intel Macs. Use Colab instead "
            "(docs/installing.md) or, on Apple silicon, a Python that is built for it."
        )
    # Clearing it replaces one that an older Python left behind.
    venv.create(folder, clear=True, symlinks=os.name != "nt", with_pip=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
