"""A pretrained network as one module, from a square picture's colours to its 768 features."""

import functools

import torch
from torch import Tensor, nn

from fashionlab.encoders import pretrained


class Backbone(nn.Module):
    def __init__(self, network: pretrained.Pretrained, **settings: str) -> None:
        super().__init__()
        self.model, self.has_token = pretrained.load(network, **settings), bool(network.token)
        self.mean, self.std = map(torch.tensor, network.colours)

    def forward(self, views: Tensor) -> Tensor:
        colours = ((views / 255 - self.mean) / self.std).permute(0, 3, 1, 2)
        output = self.model(colours.to(self.model.device, self.model.dtype))
        rows: Tensor = output.pooler_output.float()
        if self.has_token:  # DINOv2's describes the whole picture. Its mean patch adds the detail.
            patches = output.last_hidden_state[:, 1:].float()
            rows = torch.cat([rows, patches.mean(dim=1)], dim=1) / 2
        return rows.cpu()


@functools.lru_cache(maxsize=2)
def loaded(network: pretrained.Pretrained, device: torch.device, dtype: torch.dtype) -> Backbone:
    # SigLIP approximates GELU. The exact one saves a seventh, and bfloat16 hides the change.
    settings = {"hidden_act": "gelu"} if dtype == torch.bfloat16 else {}
    return Backbone(network, **settings).to(device, dtype).eval().requires_grad_(False)
