"""Copy pictures into a folder for each class. No file is ever moved or overwritten.

python examples/sort_photos.py PICTURES DESTINATION [RUN] [--model FILE.py:NAME]
"""

import filecmp
import re
import shutil
from collections import Counter
from itertools import count
from pathlib import Path

from fashionlab import cli, load_run
from fashionlab.cli.flags import path
from fashionlab.data import finding
from fashionlab.data.folders import STRANGERS
from fashionlab.errors import UserError, note
from fashionlab.paths import replacing
from fashionlab.text import table

RESERVED = r"con|prn|aux|nul|com\d|lpt\d"  # on Windows


def folder_names(class_names: list[str]) -> list[str]:
    """A name for each class that is safe on any disk, and differs from the rest in any case."""
    folders = [STRANGERS]
    for name in class_names:
        folder = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", name)[:60].strip(". ") or "_"
        if re.fullmatch(RESERVED, folder.partition(".")[0].lower()):
            folder = f"_{folder}"
        while folder.casefold() in map(str.casefold, folders):
            folder += "_"
        folders.append(folder)
    return folders[1:]


def copy(picture: Path, folder: Path) -> None:
    """Under a new name if its own is taken, and not at all if it is there already."""
    for number in count(1):
        target = folder / (
            f"{picture.stem} ({number}){picture.suffix}" if number > 1 else picture.name
        )
        if not (target.exists() or target.is_symlink()):
            with replacing(target) as scratch:  # so that a full disk leaves no half of one
                shutil.copy2(picture, scratch)
            return
        if target.is_file() and filecmp.cmp(picture, target, shallow=False):
            return


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("pictures", type=path)
    parser.add_argument("destination", type=path)
    flags = cli.run_flags(parser)
    source, destination = flags.pictures.resolve(), flags.destination.resolve()
    files = finding.walk(source) if source.is_dir() else [source]
    pictures = [file for file in files if finding.is_picture(file)]
    if source in destination.parents:  # leave out what was sorted last time
        pictures = [file for file in pictures if destination not in file.parents]
    if not pictures:
        raise UserError(f"found no pictures in {flags.pictures}.")

    classifier = load_run(flags.run, flags.model)
    folders, counts, failed = folder_names(classifier.classes.names), Counter[str](), False
    for answer in classifier.answers(pictures):
        if isinstance(answer, UserError):
            note(f"error: {answer}")
            failed = True
            continue
        picture, _, prediction = answer
        folder = STRANGERS if prediction.label is None else folders[prediction.label]
        copy(picture, destination / folder)
        counts[folder] += 1
    print(table([[f"In {flags.destination}", "Pictures"], *counts.most_common()]))
    if failed:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
