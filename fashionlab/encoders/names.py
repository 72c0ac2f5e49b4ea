"""What the classes' names mean to SigLIP, as directions among its features for pictures."""

import re
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from fashionlab import cache
from fashionlab.arrays import normalised
from fashionlab.encoders import pretrained
from fashionlab.encoders.opening import extra
from fashionlab.encoders.pretrained import SIGLIP

PROMPT = "a photo of a {}."  # the mean of three prompts was no more accurate
TOKENS, PADDING = 64, 1
LOGIT_SCALE = 117  # SigLIP's own, from a cosine to a score


def directions(names: list[str]) -> NDArray[np.float32]:
    """A row for each name, less their mean. Each name's vector is computed once, and cached."""
    entries = {name: cache.entry("names", str(SIGLIP), PROMPT, name) for name in names}
    known = {name: cache.load(entry) or {} for name, entry in entries.items()}
    if missing := [name for name in known if not known[name]]:
        for name, vector in zip(missing, _vectors(missing), strict=True):
            known[name] = {"vector": vector}
            cache.store(entries[name], vector=vector)
    vectors = np.array([known[name]["vector"] for name in names])
    return np.asarray(LOGIT_SCALE * (vectors - vectors.mean(axis=0)))


def trust(accuracy: float, classes: int) -> float:
    """How much of the names' weights to start from: none at chance, and all at 100%."""
    return max((accuracy - 1 / classes) / (1 - 1 / classes), 0) ** 2


def _vectors(names: list[str]) -> NDArray[np.float32]:
    import torch  # cached names need none of these

    from fashionlab.encoders import siglip

    file = pretrained.fetch(SIGLIP, pretrained.TOKENIZER)
    tokenizer = extra("tokenizers").Tokenizer.from_file(str(file))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS, pad_id=PADDING)
    # FolderNames and folder_names become the words that they stand for.
    words = [re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names]
    tokens = [tokenizer.encode(PROMPT.format(each)).ids for each in words]
    network = siglip.Text(pretrained.fetch(SIGLIP, pretrained.WEIGHTS))
    rows = torch.cat([network(torch.tensor(some)) for some in batched(tokens, 16, strict=False)])
    return normalised(rows.numpy())
