"""Fetch the files from Kaggle or Zalando into a scratch folder. `sources` checks and keeps them."""

import json
import logging
import traceback
from pathlib import Path
from typing import Any
from unittest.mock import patch

import requests
from tqdm import tqdm

from fashionlab.data.reading import IDX_NAMES
from fashionlab.errors import UserError, explain, explain_status, reported_as

# With its version named, kagglehub does not first ask the server for the latest one.
KAGGLE_HANDLE = "zalando-research/fashionmnist/versions/4"
ZALANDO_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
LARGEST_FILE = 60_000_000  # bytes; Zalando's largest has 47 million when unpacked

# Seconds to connect, and seconds of silence. A slow download is never silent, so it goes on.
TIMEOUT = (5, 15)


def kaggle(scratch: Path) -> Path:
    with reported_as(lambda error: f"kagglehub cannot be imported ({explain(error)})."):
        import kagglehub  # takes most of a second

    send = requests.Session.send

    def send_with_timeout(session: requests.Session, request: Any, **options: Any) -> Any:
        return send(session, request, **{**options, "timeout": options.get("timeout") or TIMEOUT})

    # Some of kagglehub's requests have no time-out, so a stalled server would hang it for ever.
    patient = patch.object(requests.Session, "send", send_with_timeout)
    quiet = patch.object(logging.getLogger("kagglehub"), "handlers", [logging.NullHandler()])
    with reported_as(_cause), patient, quiet:
        return Path(kagglehub.dataset_download(KAGGLE_HANDLE, output_dir=str(scratch)))


def zalando(scratch: Path) -> Path:
    for name in (f"{name}.gz" for name in IDX_NAMES):
        url = f"{ZALANDO_URL}/{name}"
        with reported_as(_cause), requests.get(url, stream=True, timeout=TIMEOUT) as reply:
            reply.raise_for_status()
            size = int(reply.headers.get("Content-Length", 0))
            bar = tqdm(desc=name, total=size, unit="B", unit_scale=True, leave=False)
            with bar, (scratch / name).open("wb") as file:
                for block in reply.iter_content(16_384):
                    bar.update(file.write(block))
                    if file.tell() > LARGEST_FILE:
                        raise UserError("the server sent far more than the dataset holds.")
    return scratch


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        if error.response.ok:  # Kaggle also refuses in the body of a reply that says OK
            return f"the server refused: {explain(error)}"
        return explain_status(error.response.status_code)
    # During the body, requests reports a time-out as a ConnectionError.
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "the server stopped answering."
    if isinstance(error, requests.exceptions.SSLError):
        return "the secure connection failed. Is a proxy in the way?"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection was cut before the end."
    if isinstance(error, requests.ConnectionError):
        return "could not connect to the server."
    if type(error).__name__ == "DataCorruptionError":
        return "the download has the wrong checksum."
    if _is_about_credentials(error):
        return f"your kaggle.json is broken ({explain(error)}). Mend it, or move it away."
    if isinstance(error, json.JSONDecodeError) or "archive type" in str(error):
        return "the server sent something that is not the data, such as an HTML page."
    return explain(error).rstrip(".") + "."


def _is_about_credentials(error: Exception) -> bool:
    """A file that is not JSON, not UTF-8 or not an object raises three different errors."""
    frames = traceback.extract_tb(error.__traceback__)
    return any(frame.name.endswith(("_credentials", "_creds")) for frame in frames)
