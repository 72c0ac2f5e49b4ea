"""Try a run in your browser, with an upload, the webcam or a drawing.

    python examples/app.py [RUN] [--model FILE.py:NAME] [--port N] [--share]

It needs `pip install -e ".[pictures,app]"`. No picture is kept. Without --share, only this computer
can open the page, and nothing is sent anywhere.
"""

import asyncio
import base64
import io
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

from PIL import Image

from fashionlab import cli, load_run, plots
from fashionlab.encoders import opening
from fashionlab.errors import UserError, explain, note, reported_as
from fashionlab.plots.style import rendered
from fashionlab.runs.classifier import Classifier
from fashionlab.text import percent

type Job = Callable[[Classifier, Image.Image], str]

MOST_BYTES = 100_000_000
SHARING = """\
Sharing: anyone with the public link can use this model on this computer, with no password, and see
its title, classes and accuracy. Their pictures and the answers pass through Gradio's servers. The
link shows neither your files nor other people's pictures. Ctrl+C ends it."""


def about(classifier: Classifier) -> str:
    lines = [classifier.title, f"Classes: {', '.join(classifier.classes.names)}"]
    record = classifier.run.record if classifier.run else None
    if record and record.metrics.accuracy is not None:
        tested = sum(record.data.test_counts)
        accuracy = percent(record.metrics.accuracy, tested)
        low, high = (percent(end, tested) for end in record.metrics.interval)
        lines += [f"Test accuracy: {accuracy} (95% interval {low} to {high})", record.notice]
    else:
        lines += ["Test accuracy: not measured"]
    return "".join(f"<p>{escape(line)}</p>" for line in lines if line)


def page(classifier: Classifier) -> str:
    template = Path(__file__).with_name("app.html").read_text("utf-8")
    return (
        template.replace("{{most_bytes}}", str(MOST_BYTES))
        .replace("{{drawing}}", "open" if classifier.encoder.column == "pixel" else "hidden")
        .replace("{{about}}", about(classifier))
    )


def inline(png: bytes, words: str) -> str:
    """A picture inside the page itself, so that no file is written for it."""
    return f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}" alt="{words}">'


def alert(message: str) -> str:
    return f'<p role="alert">{escape(message)}</p>'


def answer(classifier: Classifier, picture: Image.Image) -> str:
    (prediction,) = classifier.predict([picture])
    html = f"<h2>{escape(prediction.rejection or prediction.name)}</h2>"
    for name, share in list(prediction.probabilities.items())[:3]:
        html += f'<p><progress value="{share}"></progress> {escape(name)} {share:.0%}</p>'
    seen = io.BytesIO()
    Image.fromarray(classifier.encoder.view(picture)).save(seen, "png")
    html += f"<h3>What the model saw</h3>{inline(seen.getvalue(), 'What it saw')}"
    if prediction.probabilities:  # with no item, there is no answer to explain
        html += "<button>Where did it look?</button><figure></figure>"
    return html


def heat_map(classifier: Classifier, picture: Image.Image) -> str:
    figure = plots.heat_map(*classifier.where_it_looked(picture))
    return inline(rendered(figure), "Where it looked")


def reply(job: Job, classifier: Classifier, content: bytearray) -> str:
    """The job's HTML for an uploaded file, which is on the disk only while it is checked."""
    if len(content) > MOST_BYTES:
        return alert(f"The file is over {MOST_BYTES // 10**6} MB, the limit. Save it smaller.")
    with tempfile.TemporaryDirectory(prefix="fashionlab-") as folder:
        file = Path(folder, "picture")
        file.write_bytes(content)
        try:
            opening.opened(file)  # only to learn whether it can be read, and if not, why
        except UserError as error:
            return alert(str(error).replace(str(file), "The file"))
    try:
        # An image and not a path, since the features of a file would be kept in the cache.
        with Image.open(io.BytesIO(content)) as picture:
            return job(classifier, picture)
    except UserError as error:  # it may name this computer's folders, which are not for visitors
        note(f"error: {error}")
        return alert("The model failed. The terminal that runs it says why.")


def build(classifier: Classifier) -> Any:
    """A server that remembers nothing: each request brings its picture."""
    with reported_as(lambda error: f'{explain(error)}. Run: python -m pip install -e ".[app]"'):
        import gradio
        from starlette.requests import ClientDisconnect, Request
        from starlette.responses import HTMLResponse

    server, home = gradio.Server(), page(classifier)
    jobs: dict[str, Job] = {"/answer": answer, "/heat-map": heat_map}
    # A queue for each job, so that a new picture does not wait for a slow heat map.
    queues = {path: asyncio.Lock() for path in jobs}

    @server.middleware("http")
    async def respond(request: Request, gradio_routes: Any) -> Any:
        path = request.url.path
        if path == "/":
            return HTMLResponse(home)
        if path in jobs:
            content = bytearray()
            try:
                async for chunk in request.stream():
                    if len(content) <= MOST_BYTES:
                        content += chunk
            except ClientDisconnect:  # the page was closed during the upload
                return HTMLResponse(status_code=400)
            async with queues[path]:
                return HTMLResponse(await asyncio.to_thread(reply, jobs[path], classifier, content))
        # Gradio needs this route to start. Its others, which store and serve files, stay closed.
        if path == "/gradio_api/startup-events":
            return await gradio_routes(request)
        return HTMLResponse(status_code=404)

    return server


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument(
        "--share", action="store_true", help="make a public link: anyone with it can use the model"
    )
    flags = cli.run_flags(parser)
    classifier = load_run(flags.run, flags.model)
    classifier.encoder.layers()  # loads a pretrained network now, so the first answer does not wait
    Image.MAX_IMAGE_PIXELS = None  # too low for a good phone; opening.opened has its own limit
    with suppress(UserError):  # only HEIC files need it
        opening.extra("pillow_heif").register_heif_opener()

    # Gradio calls its own address as it starts, which fails through a proxy.
    os.environ["no_proxy"] = "127.0.0.1" if flags.share else "*"
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    server = build(classifier)
    if flags.share:
        print(SHARING)
    with reported_as(explain):
        _, url, _ = server.launch(
            server_name="127.0.0.1",
            server_port=flags.port,
            share=flags.share,
            run_history=False,
            ssr_mode=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    print(f"Open {url} in your browser. Ctrl+C stops it.")
    server.get_blocks().block_thread()


if __name__ == "__main__":
    main()
