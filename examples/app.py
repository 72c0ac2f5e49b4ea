"""Try a run in your browser, with an upload, the webcam or a drawing.

    python examples/app.py [RUN] [--model FILE.py:NAME] [--port N]

It needs `pip install -e ".[pictures,app]"`. Only this computer can open the page, nothing is sent
anywhere, and each picture's file is deleted within seconds.
"""

import base64
import html
import io
import os
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from fashionlab import cli, load_run, plots
from fashionlab.encoders import opening
from fashionlab.errors import UserError, explain, reported_as
from fashionlab.plots.style import rendered
from fashionlab.runs.classifier import Classifier

LARGEST_UPLOAD = "100mb"
KEPT_SECONDS = 10


def inline(png: bytes, words: str, style: str) -> str:
    """A picture inside the page itself, so that no file is written for it."""
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img src="{source}" alt="{words}" style="{style}">'


def answer(classifier: Classifier, picture: Any) -> str:
    (prediction,) = classifier.predict([picture])
    page = f"<h2>{html.escape(prediction.rejection or prediction.name)}</h2>"
    for name, share in list(prediction.probabilities.items())[:3]:
        page += f'<p><progress value="{share}"></progress> {html.escape(name)} {share:.0%}</p>'
    seen = io.BytesIO()
    Image.fromarray(classifier.encoder.view(picture)).save(seen, "png")
    style = "width: 224px; image-rendering: pixelated"
    return f"{page}<h3>What the model saw</h3>{inline(seen.getvalue(), 'What it saw', style)}"


def sweep(uploads: Path) -> None:
    """Gradio makes copies of its own, as of a drawing's layers. None outlives a few seconds."""
    while True:
        time.sleep(1)
        with suppress(OSError):  # one went just now
            for file in list(uploads.rglob("*")):
                if file.is_file() and file.stat().st_mtime < time.time() - KEPT_SECONDS:
                    file.unlink()


def build(gradio: Any, classifier: Classifier) -> Any:
    def classify(file: str | None) -> tuple[Any, str, str]:
        if not file:
            return None, "<p>Give it a picture first.</p>", ""
        try:
            picture = Image.fromarray(opening.opened(file))
            return picture, answer(classifier, picture), ""
        except UserError as error:
            message = str(error).replace(file, Path(file).name)
            return None, f'<p role="alert">{html.escape(message)}</p>', ""
        finally:
            Path(file).unlink(missing_ok=True)

    def look(picture: Any) -> str:
        if picture is None:
            return "<p>Give it a picture first.</p>"
        figure = plots.heat_map(*classifier.where_it_looked(picture))
        return inline(rendered(figure), "Where it looked", "width: 100%")

    with gradio.Blocks(title="fashionlab", analytics_enabled=False) as page:
        gradio.HTML(f"<h1>What is this?</h1><p>{html.escape(classifier.title)}</p>")
        with gradio.Row():
            with gradio.Column():
                with gradio.Tab("Upload"):
                    # A File, since an Image would refuse a bad one without saying why.
                    upload = gradio.File(label="A picture")
                with gradio.Tab("Webcam"):
                    as_it_is = gradio.WebcamOptions(mirror=False)  # or a b would become a d
                    shot = gradio.Image(sources="webcam", type="filepath", webcam_options=as_it_is)
                with gradio.Tab("Draw", visible=classifier.encoder.column == "pixel"):
                    brush = gradio.Brush(default_size=16, colors=["#000000"])
                    sketch = gradio.Sketchpad(
                        type="filepath",
                        format="png",
                        brush=brush,
                        layers=False,
                        canvas_size=(400, 400),
                    )
                    drawn = gradio.Button("Classify the drawing")
            with gradio.Column():
                result = gradio.HTML()
                ask = gradio.Button("Where did it look?")
                heat = gradio.HTML()
        latest = gradio.State()  # in memory, until the page is closed
        outputs = [latest, result, heat]
        upload.upload(classify, upload, outputs).then(lambda: None, None, upload)
        shot.input(classify, shot, outputs).then(lambda: None, None, shot)
        drawn.click(lambda drawing: classify(drawing and drawing["composite"]), sketch, outputs)
        ask.click(look, latest, heat)
    return page


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    flags = cli.run_flags(parser)
    classifier = load_run(flags.run, flags.model)
    with tempfile.TemporaryDirectory(prefix="fashionlab-") as uploads:
        os.environ.update(GRADIO_TEMP_DIR=uploads, GRADIO_ANALYTICS_ENABLED="False")
        with reported_as(lambda error: f'{explain(error)}. Run: python -m pip install -e ".[app]"'):
            import gradio

        threading.Thread(target=sweep, args=[Path(uploads)], daemon=True).start()
        page = build(gradio, classifier)
        with reported_as(explain):
            page.launch(
                server_name="127.0.0.1",
                server_port=flags.port,
                share=False,
                max_file_size=LARGEST_UPLOAD,
                # The usual theme fetches its fonts from Google.
                theme=gradio.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                footer_links=[],
                ssr_mode=False,
            )


if __name__ == "__main__":
    main()
