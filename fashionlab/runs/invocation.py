"""How a run was started: its flags, and the text of the learner's code."""

import sys
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from fashionlab.paths import IMPORT_ROOT, INSTALL_FOLDERS, checksum
from fashionlab.text import digest


@dataclass
class Invocation:
    flags: dict[str, str]  # those that were given, less the ones that name a place
    files: list[Path]  # the script, and the --model file
    texts: dict[Path, str] = field(default_factory=dict)

    def read_code(self) -> dict[str, str]:
        """Those files, and the modules that were imported from beside them, by name.

        A file is read once, at the first call that finds it, since it may be edited in mid-run.
        """
        neighbours = {file for own in self.files for file in _modules_in(own.parent)}
        code: dict[str, str] = {}
        for file in dict.fromkeys([*self.files, *sorted(neighbours)]):
            if file not in self.texts:
                self.texts[file] = decode_source(file.read_bytes())
            name = f"{file.name} ({len(code) + 1})" if file.name in code else file.name
            code[name] = self.texts[file]
        return code


def _modules_in(folder: Path) -> list[Path]:
    if folder.name in INSTALL_FOLDERS:
        return []
    files, beside = [], {path.stem for path in folder.iterdir()}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] not in beside:  # as for the thousands that the libraries load
            continue
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        stem = folder.joinpath(*name.split("."))
        if file in (Path(f"{stem}.py"), stem / "__init__.py") and file.is_file():
            files.append(file)
    return [file for file in files if not file.is_relative_to(IMPORT_ROOT / "fashionlab")]


def package_digest() -> str:
    """Differs when the part of this package that trains does: a learner may edit that too."""
    package = IMPORT_ROOT / "fashionlab"
    files = [package / name for name in ("experiments.py", "models.py", "muon.py")]
    return digest("".join(map(checksum, files + sorted(package.glob("training/*.py")))))
