"""SigLIP's two halves, for pictures and for text, on its published weights.

transformers has the same network, but takes longer to import than this takes to classify a picture.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from fashionlab.encoders.opening import extra

LAYERS, HEADS, WIDTH, PATCH = 12, 12, 768, 16


class Transformer(nn.Module):
    def __init__(self, file: Path, half: str) -> None:
        super().__init__()
        with extra("safetensors").safe_open(file, "pt") as stored:
            for name in stored.keys():  # noqa: SIM118 (it is no dict)
                if name.startswith(half):
                    weights = nn.Parameter(stored.get_tensor(name), requires_grad=False)
                    self.register_parameter(name.removeprefix(half).replace(".", "_"), weights)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self.pair(name))

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, (WIDTH,), *self.pair(name), eps=1e-6)

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.get_parameter(f"{name}_weight"), self.get_parameter(f"{name}_bias")

    def mlp(self, name: str, x: Tensor) -> Tensor:
        # SigLIP approximates GELU. The exact one is faster, and bfloat16 hides the change.
        kind = "none" if x.dtype == torch.bfloat16 else "tanh"
        hidden = functional.gelu(self.linear(f"{name}_fc1", x), approximate=kind)
        return self.linear(f"{name}_fc2", hidden)

    def encode(self, x: Tensor) -> Tensor:
        x = x + self.get_parameter("embeddings_position_embedding_weight")
        for layer in (f"encoder_layers_{number}" for number in range(LAYERS)):
            normed = self.norm(f"{layer}_layer_norm1", x)
            parts = [self.linear(f"{layer}_self_attn_{part}_proj", normed) for part in "qkv"]
            x = x + self.linear(f"{layer}_self_attn_out_proj", attention(*parts))
            x = x + self.mlp(f"{layer}_mlp", self.norm(f"{layer}_layer_norm2", x))
        return x


def attention(*query_key_value: Tensor) -> Tensor:
    query, key, value = (x.unflatten(2, (HEADS, -1)).transpose(1, 2) for x in query_key_value)
    shares = (query @ key.transpose(2, 3) * (WIDTH / HEADS) ** -0.5).softmax(dim=3)
    mixed: Tensor = shares @ value
    return mixed.transpose(1, 2).flatten(2)


class Vision(Transformer):
    def __init__(self, file: Path) -> None:
        super().__init__(file, "vision_model.")

    def forward(self, colours: Tensor) -> Tensor:
        patches = functional.conv2d(colours, *self.pair("embeddings_patch_embedding"), stride=PATCH)
        x = self.norm("post_layernorm", self.encode(patches.flatten(2).transpose(1, 2)))
        # One learned query pools the patches into a row.
        inputs = self.get_parameter("head_probe").expand(x.shape[0], -1, -1), x, x
        weights, biases = (each.chunk(3) for each in self.pair("head_attention_in_proj"))
        pooled = attention(*map(functional.linear, inputs, weights, biases, strict=True))
        x = self.linear("head_attention_out_proj", pooled)
        return (x + self.mlp("head_mlp", self.norm("head_layernorm", x)))[:, 0]


class Text(Transformer):
    def __init__(self, file: Path) -> None:
        super().__init__(file, "text_model.")

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.encode(self.get_parameter("embeddings_token_embedding_weight")[tokens])
        return self.linear("head", self.norm("final_layer_norm", x[:, -1]))
