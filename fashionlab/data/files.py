"""Open a data file, packed or not, and say what it is when it is not data."""

import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fashionlab.errors import UserError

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
                stream = stack.enter_context(zipfile.ZipFile(stream).open(self.member))
            # By content, since browsers unpack a download and keep its .gz name.
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            start = stream.peek(256)
            for signature, verdict in IMPOSTORS.items():
                if re.match(signature, start):
                    raise UserError(f"{self} {verdict}")
            yield stream


def contents(path: Path) -> list[DataFile]:
    """The files inside a zip, or else the file itself."""
    file = DataFile(path)
    if path.suffix.lower() != ".zip":
        return [file]
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        members = [DataFile(path, name) for name in archive.namelist() if not name.endswith("/")]
    return [member for member in members if not member.name.startswith(".")]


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
