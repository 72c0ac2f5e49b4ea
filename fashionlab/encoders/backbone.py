"""A pretrained network as one module, from a square picture's colours to its 768 features."""

import functools
import io
import os
import traceback
from contextlib import redirect_stderr

import torch
from torch import Tensor, nn

from fashionlab.encoders import pretrained, siglip
from fashionlab.encoders.opening import extra
from fashionlab.errors import explain, reported_as


class Dinov2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        transformers, folder = extra("transformers"), pretrained.download(pretrained.DINOV2)
        quiet = redirect_stderr(io.StringIO())  # it draws a progress bar for a moment's work
        with reported_as(lambda error: f"cannot load DINOv2: {_cause(error)}"), quiet:
            # For so few patches, plain attention is faster than the fused kind.
            self.model = transformers.Dinov2Model.from_pretrained(
                folder, attn_implementation="eager"
            )

    def forward(self, colours: Tensor) -> Tensor:
        # The first token describes the whole picture. The mean patch adds the detail.
        tokens = self.model(colours).last_hidden_state.float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1) / 2


def _cause(error: Exception) -> str:
    # transformers imports torchvision if it is there, and blames itself when that fails.
    if f"{os.sep}torchvision{os.sep}" in "".join(traceback.format_exception(error)):
        return (
            "the installed torchvision does not work with this torch. fashionlab does not need "
            "it: python -m pip uninstall torchvision, or install the matching version."
        )
    return explain(error.__cause__ or error)


class Backbone(nn.Module):
    def __init__(self, network: pretrained.Pretrained) -> None:
        super().__init__()
        self.mean, self.std = map(torch.tensor, network.colours)
        if network is pretrained.DINOV2:
            self.model: nn.Module = Dinov2()
        else:
            self.model = siglip.Vision(pretrained.fetch(network, pretrained.WEIGHTS))

    def forward(self, views: Tensor) -> Tensor:
        colours = ((views / 255 - self.mean) / self.std).permute(0, 3, 1, 2)
        weights = next(self.parameters())
        rows: Tensor = self.model(colours.to(weights.device, weights.dtype))
        return rows.float().cpu()


@functools.lru_cache(maxsize=2)
def loaded(network: pretrained.Pretrained, device: torch.device, dtype: torch.dtype) -> Backbone:
    with torch.random.fork_rng(devices=[]):
        return Backbone(network).to(device, dtype).eval().requires_grad_(False)
