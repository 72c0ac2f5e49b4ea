"""Write a run as one ONNX file: a picture's pixels in, the probability of each class out.

    python examples/export_onnx.py FILE.onnx [RUN] [--model FILE.py:NAME]

It needs `pip install onnxscript`. The file's metadata has `class_names`, as JSON, and `input`.
"""

import json
import logging
import warnings

import torch
from torch import Tensor, nn

from fashionlab import cli, load_run
from fashionlab.cli.flags import path
from fashionlab.errors import UserError, explain, reported_as
from fashionlab.paths import write_replaceable
from fashionlab.runs.classifier import Classifier


class Whole(nn.Module):
    """Every step that `predict` takes after it has sized a picture."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        encoder = classifier.encoder
        self.encode = encoder.layers().cpu()
        self.mean, self.std = torch.tensor(encoder.mean), torch.tensor(encoder.std)
        self.network, self.calibrate = classifier.network, classifier.calibration

    def forward(self, pixels: Tensor) -> Tensor:
        rows = (self.encode(pixels.float()) - self.mean) / self.std
        return self.calibrate(self.network(rows)).float().softmax(dim=1)


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("file", type=path)
    flags = cli.run_flags(parser)
    if flags.file.suffix.lower() != ".onnx":
        raise UserError(f"{flags.file}: the name must end in .onnx.")
    with reported_as(lambda error: f"{explain(error)}. Run: python -m pip install onnxscript"):
        import onnxscript  # noqa: F401

    classifier = load_run(flags.run, flags.model)
    shape = classifier.encoder.view_shape
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Whole(classifier).eval(),
            (torch.zeros(2, *shape, dtype=torch.uint8),),
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_shapes=({0: "count"},),
            verbose=False,  # its progress marks are not in every console's code page
        )
    assert program
    form = f"uint8 of shape (count, {', '.join(map(str, shape))}), from 0 to 255"
    program.model.metadata_props["class_names"] = json.dumps(classifier.classes.names)
    program.model.metadata_props["input"] = form
    model = program.model_proto
    for part in (model.graph, *model.functions):
        for node in part.node:  # each has the stack trace that made it, with this machine's paths
            node.ClearField("metadata_props")
            node.ClearField("doc_string")
    write_replaceable(flags.file, model.SerializeToString())
    print(f"Model saved: {flags.file}\nIt takes `pixels`: {form}.")


if __name__ == "__main__":
    main()
