"""Label a folder of photographs in your browser, with a model that sorts them as you go.

    python examples/label.py FOLDER [--port N]

It needs `pip install -e ".[pictures,app]"`. What you confirm goes at once into FOLDER/labels.csv,
and `python train_multiclass.py --data FOLDER` trains on that. No picture is moved or changed.
"""

import hashlib
import io
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from label_sorting import UNLABELLED, ranked, scores
from PIL import Image

from fashionlab import cli, paths
from fashionlab.arrays import Rows
from fashionlab.cli import flags
from fashionlab.data import layout, picture_table
from fashionlab.data.classes import identity
from fashionlab.encoders import opening
from fashionlab.encoders.features import Features
from fashionlab.errors import UserError, explain, note, reported_as
from fashionlab.text import readable

BATCH = 8  # pictures that are read before a new class gets its turn
THUMBNAIL = 224
COLUMNS = list(picture_table.Row._fields)


def key_of(file: Path) -> str:
    """What the page calls a picture. A file's name need not be valid text, or fit in a URL."""
    return hashlib.sha256(os.fsencode(file)).hexdigest()[:16]


class Labels:
    """A folder's pictures and classes. A change counts only once it is in labels.csv."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Name one that holds your pictures.")
        self.table = folder / "labels.csv"
        if self.table.exists() and picture_table.cells(self.table)[:1] != [COLUMNS]:
            raise UserError(
                f"{self.table} is a table of your own, which this page would overwrite. "
                "Rename it, and run this again."
            )
        self.saved = self.on_disk()
        self.rows = {key_of(row.file): row for row in layout.rows_in(folder)}
        listed = picture_table.read(self.table) if self.saved else []
        self.absent = [row for row in listed if not row.file.is_file()]  # they may come back
        found = sorted({row.label for row in self.rows.values()} - {""})
        self.classes = {identity(name): name for name in found}  # cat and Cat are one class
        self.confirmed: set[str] = set()  # since the start, so these are not questioned again
        self.lock = threading.Lock()

    def on_disk(self) -> bytes | None:
        return self.table.read_bytes() if self.table.exists() else None

    def add_classes(self, text: str) -> None:
        names = [" ".join(name.split()) for name in readable(text).split(",") if name.strip()]
        with self.lock:
            for name in names:
                self.classes = self.classes | {identity(name): self.spelled(name) or name}

    def remove_class(self, name: str) -> None:
        with self.lock:
            if any(identity(row.label) == identity(name) for row in self.rows.values()):
                raise UserError(f"{name} has labelled pictures. Give them another class first.")
            self.classes = {key: each for key, each in self.classes.items() if each != name}

    def spelled(self, label: str) -> str:
        return self.classes.get(identity(label), "")

    def put(self, row: picture_table.Row) -> None:
        with self.lock:
            if row.label and not self.spelled(row.label):
                raise UserError(f"There is no class {row.label}. Add it first.")
            if self.on_disk() != self.saved:
                raise UserError(f"Another program changed {self.table}. Start label.py again.")
            # A new dict, since other threads may be reading the old one.
            rows = self.rows | {key_of(row.file): row}
            picture_table.write(self.table, [*rows.values(), *self.absent])
            self.rows, self.saved = rows, self.on_disk()
            self.confirmed.add(key_of(row.file))

    def set_label(self, key: str, label: str = "") -> None:
        row = self.row(key)
        if not row.label and row.split == picture_table.UNUSED:  # as in a folder called unsorted
            row = row._replace(split="")
        self.put(row._replace(label=label))

    def add_picture(self, jpeg: bytes, label: str) -> None:
        with reported_as(lambda _: "The webcam gave no picture. Try again."):
            Image.open(io.BytesIO(jpeg), formats=["JPEG"]).load()
        file = paths.unused_name(self.table.parent / "webcam", time.strftime("%Y%m%d-%H%M%S-"))
        paths.write_whole(file := file.with_suffix(".jpg"), jpeg)
        try:
            self.put(picture_table.Row(file, label))
        except UserError, OSError:
            file.unlink()
            raise

    def row(self, key: str) -> picture_table.Row:
        if key not in self.rows:
            raise UserError("That picture is not in this folder. Reload the page.")
        return self.rows[key]


class Encoded(NamedTuple):
    keys: list[str]  # of the pictures that have been read
    X: Rows
    by_name: dict[str, Rows]  # for each class, the pictures' scores from its name alone


class Reader(threading.Thread):
    """Runs the pretrained network, on new pictures and new names, so that no click waits for it."""

    def __init__(self, labels: Labels) -> None:
        super().__init__()
        self.labels, self.features = labels, Features(allow_bfloat16=True)
        self.rows: dict[str, Rows] = {}
        self.unreadable: dict[str, str] = {}
        self.encoded = Encoded([], np.empty((0, 0), np.float32), {})
        self.failure, self.stopped = "", threading.Event()

    def is_behind(self) -> bool:
        keys, _, by_name = self.encoded
        has_new_names = bool(keys) and list(by_name) != list(self.labels.classes.values())
        return has_new_names or len(keys) + len(self.unreadable) < len(self.labels.rows)

    def run(self) -> None:
        try:
            with reported_as(explain):
                while not self.stopped.wait(0.05):
                    if self.is_behind():
                        self.read_some()
                        self.encode()
        except (UserError, MemoryError, RuntimeError) as error:  # the last two: out of memory
            self.failure = f"Sorting has stopped, but labels are still saved: {explain(error)}"
            note(self.failure)

    def read_some(self) -> None:
        rows, deadline = self.labels.rows, time.monotonic() + 1
        waiting = [key for key in rows if key not in self.rows and key not in self.unreadable]
        while waiting and time.monotonic() < deadline:
            keys, waiting = waiting[-BATCH:], waiting[:-BATCH]  # a webcam shot is last in the table
            results = self.features.prepare([rows[key].file for key in keys])
            for key, result in zip(keys, results, strict=True):
                if isinstance(result, UserError):
                    self.unreadable[key] = readable(result)
                else:
                    self.rows[key] = result.row

    def encode(self) -> None:
        if not self.rows:
            return
        names, rows = list(self.labels.classes.values()), np.array(list(self.rows.values()))
        encoder = self.features.standardising(rows, np.arange(len(rows), dtype=np.uint64))
        X = encoder.scale(rows)
        by_name = encoder.name_weights(names, rows) @ X.T if names else []
        self.encoded = Encoded(list(self.rows), X, dict(zip(names, by_name, strict=True)))


def state(labels: Labels, reader: Reader) -> dict[str, Any]:
    """All that the page shows. The pictures come in the order in which to check them."""
    is_busy, (keys, X, by_name) = reader.is_behind() and not reader.failure, reader.encoded
    with labels.lock:
        rows, names = labels.rows, list(labels.classes.values())
        given = {key: labels.spelled(row.label) for key, row in rows.items()}
    cards: dict[str, dict[str, Any]] = {
        key: {
            "key": key,
            "name": readable(os.path.relpath(row.file, labels.table.parent)),
            "label": given[key],
            "under": given[key],
            "status": "labelled" if row.label else "unsorted",
        }
        for key, row in rows.items()
        if key not in reader.unreadable
    }
    if len(names) > 1 and by_name.keys() & names:
        y = np.array([names.index(given[key]) if given[key] else UNLABELLED for key in keys])
        from_names = np.stack([by_name.get(name, np.zeros_like(X[:, 0])) for name in names], 1)
        ranking = ranked(scores(X, from_names, y), y)
        for key, first, second, margin in zip(keys, *ranking, strict=True):
            cards[key] |= {"under": names[first], "other": names[second], "margin": float(margin)}
            if not given[key]:
                cards[key]["status"] = "guessed"
            elif margin < 0 and key not in labels.confirmed:
                cards[key]["status"] = "misfiled"
    order = ["misfiled", "guessed", "unsorted", "labelled"]
    return {
        "classes": names,
        "pictures": sorted(
            cards.values(), key=lambda card: (order.index(card["status"]), card.get("margin", 0))
        ),
        "read": len(keys),
        "busy": is_busy,
        "failure": reader.failure,
        "unreadable": list(reader.unreadable.values()),
    }


def build(labels: Labels, reader: Reader) -> Any:
    from fastapi import Body, FastAPI, Request, Response
    from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse

    server = FastAPI(openapi_url=None)

    @server.middleware("http")
    async def guard(request: Request, respond: Any) -> Any:
        # Any site that is open in the browser can send requests here, even under its own host name.
        host, site = request.headers.get("host", ""), request.headers.get("sec-fetch-site", "none")
        if (
            host.partition(":")[0] not in ("127.0.0.1", "localhost")
            or request.headers.get("origin", f"http://{host}") != f"http://{host}"
            or (site not in ("same-origin", "none") and request.url.path != "/")
        ):
            return PlainTextResponse("Only this program's own page may ask.", 403)
        try:
            response = await respond(request)
        except (UserError, OSError) as error:
            response = PlainTextResponse(readable(explain(error)), 400)
        response.headers.update({"Cache-Control": "no-store", "X-Frame-Options": "DENY"})
        return response

    @server.get("/")
    def page() -> Response:
        return FileResponse(Path(__file__).with_name("label.html"))

    @server.get("/state")
    def get_state() -> Response:
        return JSONResponse(state(labels, reader))

    @server.get("/picture")
    def picture(key: str) -> Response:
        image = Image.fromarray(opening.opened(labels.row(key).file))
        image.thumbnail((THUMBNAIL, THUMBNAIL))
        image.save(jpeg := io.BytesIO(), "jpeg")
        return Response(jpeg.getvalue(), media_type="image/jpeg")

    @server.post("/webcam")
    def webcam(jpeg: Annotated[bytes, Body()], label: str = "") -> None:
        labels.add_picture(jpeg, label)

    server.post("/label")(labels.set_label)
    server.post("/add-classes")(labels.add_classes)
    server.post("/remove-class")(labels.remove_class)
    return server


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add("folder", "FOLDER", flags.path, "your pictures, sorted or not")
    port = flags.number(int, "a port from 1 to 65535", lambda n: 1 <= n <= 65535)
    parser.add("--port", "N", port, "default: any free one", default=0)
    options = parser.parse_args()
    with reported_as(lambda error: f'{explain(error)}. Run: python -m pip install -e ".[app]"'):
        import fastapi  # noqa: F401
        import uvicorn

    labels = Labels(options.folder.resolve())
    reader = Reader(labels)
    server = uvicorn.Server(uvicorn.Config(build(labels, reader), log_level="warning"))
    with reported_as(lambda _: f"port {options.port} is not free. Choose another with --port."):
        listener = socket.create_server(("127.0.0.1", options.port))
    print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/ in your browser. Ctrl+C stops it.")
    reader.start()
    try:
        with suppress(KeyboardInterrupt):
            server.run([listener])
    finally:
        reader.stopped.set()
    if labels.saved:
        print(f'To train on the labels: python train_multiclass.py --data "{options.folder}"')


if __name__ == "__main__":
    main()
