"""Print pip constraints that pin each dependency to the lowest version that it allows."""

import re
import tomllib
from pathlib import Path


def main() -> None:
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    required = Path("requirements.txt").read_text("utf-8").splitlines()
    for requirement in required + project["optional-dependencies"]["pictures"]:
        if lowest := re.match(r"([\w-]+)>=([\d.]+)", requirement):
            print(f"{lowest[1]}=={lowest[2]}")


if __name__ == "__main__":
    main()
