"""A notes.md as HTML, with its own pictures inside it. Its HTML stays text."""

import base64
import io
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml

from fashionlab import text
from fashionlab.encoders import opening
from fashionlab.errors import UserError, note

LONGEST = 1_000_000  # bytes
WIDEST = 1400  # pixels


def read(path: Path, subject: str) -> str:
    """Empty if there is no such file."""
    if not path.is_file():
        return ""
    if path.stat().st_size > LONGEST:
        raise UserError(f"{path} is over 1 MB, the limit.")
    print(f"Notes on {subject}: {path}")

    def image(_: Any, tokens: Any, at: int, *__: Any) -> str:
        words = escapeHtml(tokens[at].content)
        try:
            source = _embedded(path.parent, unquote(tokens[at].attrs["src"]))
        except UserError as error:
            note(f"Left out of the notes: {error}")
            return words
        return f'<img src="{source}" alt="{words}">'

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    markdown.add_render_rule("image", image)
    return str(markdown.render(text.decoded(path.read_bytes(), path)))


def _embedded(folder: Path, name: str) -> str:
    """The picture is saved afresh, since a photograph's file may say where it was taken."""
    file = (folder / name.replace("\\", "/")).resolve()
    if not file.is_relative_to(folder.resolve()) or not file.is_file():
        raise UserError(f"{name} is no picture in {folder}.")
    picture, content = opening.as_rgb(file), io.BytesIO()
    picture.thumbnail((WIDEST, WIDEST))
    picture.info.clear()
    kind = "png" if file.suffix.lower() == ".png" else "jpeg"
    picture.save(content, kind, quality=88)
    print(f"  with the picture {file}")
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
