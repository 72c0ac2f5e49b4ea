"""Turn a photograph into 768 numbers that say what it shows, with a frozen pretrained network.

Saved runs depend on every step here. A change to one needs a new NAME, and the old one kept.
"""

import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fashionlab.errors import UserError, explain, is_out_of_memory, note
from fashionlab.pictures import feature_cache, opening
from fashionlab.pictures.opening import Colours, Prepared

NETWORK = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SIZE = 182  # 13 patches of 14 pixels each way
NAME = f"{NETWORK} at revision {REVISION}, on {SIZE}x{SIZE} pixels"
TOKEN = 384  # the first half of a row describes the whole picture, the second its mean patch
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the colours that it was taught on
THUMBNAIL = 8
BATCH = 8  # more would leave the processor's cache

Rows = NDArray[np.float32]


def describe(pictures: Sequence[Any]) -> Iterator[Prepared | UserError]:
    """Each picture's features, or why it has none. A file's are computed once, and kept."""
    with closing(feature_cache.connect(f"{REVISION[:8]}-{SIZE}")) as cache:
        for start in range(0, len(pictures), BATCH):
            batch = pictures[start : start + BATCH]
            keys = [feature_cache.key(picture) for picture in batch]
            results: list[Any] = [feature_cache.look_up(cache, key) for key in keys]
            new = [at for at, result in enumerate(results) if result is None]
            for at, result in zip(new, _compute([batch[at] for at in new]), strict=True):
                results[at] = result
                if keys[at] and isinstance(result, Prepared):
                    feature_cache.keep(cache, keys[at], result)
            yield from results


def _compute(pictures: list[Any]) -> list[Prepared | UserError]:
    squares = list(opening.each(_squashed, pictures))
    readable = [square for square in squares if not isinstance(square, UserError)]
    rows: Iterator[Rows] = iter(_features(np.array(readable)) if readable else [])
    return [
        square if isinstance(square, UserError) else Prepared(next(rows), _thumbnail(square))
        for square in squares
    ]


def _squashed(picture: Any) -> Colours:
    image = Image.fromarray(opening.opened(picture))
    return np.asarray(image.resize((SIZE, SIZE), Image.Resampling.BICUBIC))


def _thumbnail(square: Colours) -> Colours:
    small = Image.fromarray(square).resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
    return np.asarray(small).flatten()


def _features(squares: NDArray[np.uint8]) -> Rows:
    import torch

    network = _network(os.environ.get("FASHION_DEVICE", "auto"))
    colours = (torch.from_numpy(squares) / 255 - torch.tensor(MEAN)) / torch.tensor(SPREAD)
    with torch.inference_mode():
        inputs = colours.permute(0, 3, 1, 2).to(network.device, network.dtype)
        tokens = network(inputs).last_hidden_state.float()
    # Halved, they are near 1, as scaled pixels are, and suit the same learning rate.
    rows = torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1) / 2
    # A copy: a small tensor that is kept stops the memory freed around it from being used again.
    return rows.cpu().numpy().copy()


@functools.cache
def _network(device_name: str) -> Any:
    import torch

    from fashionlab import devices

    transformers = opening.extra("transformers")
    folder, device = download(), devices.pick(device_name)
    was_on = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        # For so few patches, plain attention is faster than the fused kind.
        network = transformers.Dinov2Model.from_pretrained(folder, attn_implementation="eager")
    except Exception as error:  # each file fails in a way of its own
        if is_out_of_memory(error):
            raise
        raise UserError(
            f"cannot load {NETWORK} ({explain(error)}). Delete {folder.parents[1]} and try again."
        ) from error
    finally:
        if was_on:
            transformers.logging.enable_progress_bar()
    return network.to(device, torch.bfloat16 if devices.has_bfloat16(device) else torch.float32)


def download() -> Path:
    """The network's folder. The internet is asked only for what is not on disk."""
    hub = opening.extra("huggingface_hub")
    for name in ("config.json", "model.safetensors"):
        path = hub.try_to_load_from_cache(NETWORK, name, revision=REVISION)
        if not isinstance(path, str):
            note(f"Downloading {name} of {NETWORK} from huggingface.co (88 MB in all, once)...")
            try:
                path = hub.hf_hub_download(NETWORK, name, revision=REVISION)
            except Exception as error:  # its errors have no common base
                raise UserError(
                    f"photographs need {NETWORK}, and its download failed ({explain(error)}). "
                    "Connect to the internet and try again."
                ) from error
    return Path(path).parent
