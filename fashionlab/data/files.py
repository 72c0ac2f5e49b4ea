"""Open a data file, packed or not, and say what it is when it is not data."""

import gzip
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fashionlab import cache
from fashionlab.arrays import PIXELS, SIDE
from fashionlab.data.table import Table
from fashionlab.errors import UserError
from fashionlab.paths import checksum, unused_name
from fashionlab.text import decoded

MAX_FILES = 100_000
MAX_UNPACKED = 20  # gigabytes
ZIPS = (".zip", ".tm")  # the second is a project of Teachable Machine's
WORKBOOK = "is an Excel workbook or another office file, not a CSV. Save it as CSV."
IMPOSTORS = {
    rb"\Z": "is empty. Download or save it again.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)": (
        "is an HTML page, not the data. Download the file itself, not the page that links to it."
    ),
    rb"\xd0\xcf\x11\xe0": WORKBOOK,
    rb"(?s)PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)": WORKBOOK,
}
# zipfile raises RuntimeError for a password or a compression method that it lacks.
UNPACKING_ERRORS = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, RuntimeError)


@dataclass(frozen=True)
class DataFile:
    path: Path
    member: str = ""  # its name inside the zip at `path`

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """The file's name in lower case, as it would be unpacked."""
        return (PurePosixPath(self.member).name or self.path.name).lower().removesuffix(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _unpacking(self), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.member:
                stream = stack.enter_context(_archive(stream).open(self.member))
            # By content, since browsers unpack a download and keep its .gz name.
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            start = stream.peek(256)
            for signature, verdict in IMPOSTORS.items():
                if re.match(signature, start):
                    raise UserError(f"{self} {verdict}")
            yield stream

    def text(self, most: int) -> str:
        with self.open() as stream:
            return decoded(stream.read(most), self)

    def upright(self, table: Table) -> Table:
        """EMNIST stores its images on their sides, and only its files' names say so."""
        if not re.search(r"(?<![a-z])emnist", self.name):
            return table
        images = table.images.reshape(-1, SIDE, SIDE).swapaxes(1, 2).reshape(-1, PIXELS)
        remark = f"EMNIST is stored sideways, so its images are turned upright. {table.remark}"
        return table._replace(images=images, remark=remark.strip())


def _archive(stream: IO[bytes]) -> zipfile.ZipFile:
    try:  # macOS and Linux write names in UTF-8, without the flag that says so
        archive = zipfile.ZipFile(stream, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        archive = zipfile.ZipFile(stream)
    for member in archive.infolist():  # some Windows tools part folders with backslashes
        member.filename = member.filename.replace("\\", "/")
        archive.NameToInfo[member.filename] = member
    return archive


def contents(path: Path) -> list[DataFile]:
    """The files inside a zip, or else the file itself."""
    file = DataFile(path)
    if path.suffix.lower() not in ZIPS:
        return [file]
    with file.open() as stream, _archive(stream) as archive:
        members = [DataFile(path, name) for name in archive.namelist() if not name.endswith("/")]
    return [member for member in members if not member.name.startswith(".")]


def unpacked(path: Path) -> Path:
    """A folder in the cache with a zip's files."""
    folder = cache.entry("unpacked", 2, checksum(path))
    with DataFile(path).open() as stream, _archive(stream) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        size = sum(member.file_size for member in members)  # zipfile reads no more than it claims
        if len(members) > MAX_FILES or size > MAX_UNPACKED * 1e9:
            raise UserError(
                f"{path} holds {len(members):,} files and {size / 1e9:.1f} GB. The limits are "
                f"{MAX_FILES:,} and {MAX_UNPACKED} GB. Unpack a part of it."
            )
        if sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) != size:
            scratch = unused_name(folder.parent, ".part-")
            try:
                archive.extractall(scratch)  # which makes no links, and drops any .. in a name
                shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):  # another run has just done the same
                    scratch.rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
            cache.keep_latest(folder.parent, 3)
    return folder


class Disk:
    """Finds the file that a path such as photos.zip/cat/1.jpg stands for, and the other way."""

    def __init__(self) -> None:
        self.folders: dict[Path, Path] = {}  # each zip's, in the cache

    def folder(self, archive: Path) -> Path:
        if archive not in self.folders:
            self.folders[archive] = unpacked(archive)
        return self.folders[archive]

    def file(self, path: Path) -> Path:
        for parent in path.parents:
            if parent.suffix.lower() in ZIPS and parent.is_file():
                return self.folder(parent) / path.relative_to(parent)
        return path

    def origin(self, file: Path) -> Path:
        for archive, folder in self.folders.items():
            if file.is_relative_to(folder):
                return archive / file.relative_to(folder)
        return file


def only_file(path: Path) -> DataFile:
    files = contents(path)
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} files. Unpack it and name one of them.")
    return files[0]


@contextmanager
def _unpacking(file: DataFile) -> Iterator[None]:
    try:
        yield
    except UNPACKING_ERRORS as error:
        if getattr(error, "errno", None):  # the system's complaint, not the unpacker's
            raise
        raise UserError(
            f"{file} is truncated or damaged, and cannot be unpacked ({error}). Download it again."
        ) from error
