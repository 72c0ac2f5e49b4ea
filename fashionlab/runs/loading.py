"""Load a run, or bare weights, and make sure that the network is the one that was trained."""

from pathlib import Path

import torch
from torch import nn

from fashionlab.arrays import PIXELS
from fashionlab.data import clothes
from fashionlab.data.classes import CLOTHES
from fashionlab.encoders.encoder import Encoder
from fashionlab.encoders.features import Features
from fashionlab.encoders.framing import ImageStyle
from fashionlab.encoders.pixels import Pixels
from fashionlab.errors import UserError
from fashionlab.models import MODELS, score
from fashionlab.paths import OUTPUT_DIR, RECORD, user_path
from fashionlab.runs import weights
from fashionlab.runs.classifier import Classifier
from fashionlab.runs.folder import Run, read
from fashionlab.runs.record import OWN_SCALING
from fashionlab.training import adapting, networks
from fashionlab.training.calibration import Calibration

NEAR_CHANCE = 0.3
PLAIN_MODELS = ("softmax", "mlp", "tinyvgg", "one-way-cnn", "one-way-wide-cnn")  # one of each shape
NAME_IT = "--model FILE.py:NAME, or load_run(..., model=NAME)"


def load_run(
    place: str | Path | None = None, model: adapting.ModelFactory | None = None
) -> Classifier:
    """The model in a results folder (by default outputs/) or a .pth file.

    `model` is the class of a network of your own. A folder never causes code to run by itself.
    """
    place = OUTPUT_DIR if place is None else user_path(place)
    if not place.exists():
        raise UserError(f"there is no file or folder {place}. Check the name, or train first.")
    if place.is_dir():
        files = sorted(place.glob("*.pth"))
        usual = [file for file in files if file.name == "fashion_logistic_model.pth"]
        if (place / RECORD).exists() or not (usual or len(files) == 1):
            return _from_run(read(place), model)
        return _from_weights((usual or files)[0], model)
    if (place.parent / RECORD).exists():
        run = read(place.parent)
        if place.name == RECORD or (run.record.weights and place.name == run.record.weights.file):
            return _from_run(run, model)
    return _from_weights(place, model)


def _from_run(run: Run, factory: adapting.ModelFactory | None) -> Classifier:
    record, model = run.record, run.record.model
    if record.weights is None:
        raise UserError(f"{run.folder} holds the test results of {record.title}, but no weights.")
    if model.key not in ("", *MODELS):
        raise UserError(f"{run.folder} holds a model that this version lacks. Upgrade fashionlab.")
    if factory is None and not model.key:
        raise UserError(
            f"{run.folder} holds your own network, {model.title}. Name its code with "
            f"{NAME_IT}. The script's class is "
            "--model train_multiclass.py:FashionLogisticRegression."
        )
    if record.input.scaling == OWN_SCALING:
        raise UserError(
            f"{run.folder} was trained on inputs with another scaling than data_prep.py's own, "
            "which predict cannot repeat. Put the scaling back, make your change in the model's "
            "forward instead, and train again."
        )
    path = run.checked(record.weights.file, record.weights.sha256)
    factory, states = factory or model.key, weights.read(path)
    network = adapting.spare(factory, record.input.shape[0], len(record.class_names))
    if isinstance(network, adapting.Adapter) and not model.is_adapted:
        network.softmax_in = set()
    if not _fit(network, states, path):
        raise UserError(
            f"{adapting.name_of(factory)} is not the network that was trained: {path} holds "
            f"{weights.contents(states[0])}. `python -m fashionlab report` shows the code that was."
        )
    encoder = _encoder(run)
    _check_answers(network, adapting.name_of(factory), run, encoder)
    calibration = Calibration(model.one_vs_rest, model.smoothing, model.temperature)
    return Classifier(network.eval(), calibration, encoder, record.classes, record.title, path, run)


def _encoder(run: Run) -> Encoder:
    stored = run.record.input
    if stored.features:
        return Features.restored(stored, run.arrays)
    if "class_means" not in run.arrays:
        return _for_clothes()
    style = ImageStyle(run.record.data.are_clothes, stored.background, stored.item_size)
    return Pixels(style, run.arrays["class_means"])


def _for_clothes() -> Pixels:
    return Pixels().fitted(*clothes.some_clothes(), None)


def _check_answers(network: nn.Module, name: str, run: Run, encoder: Encoder) -> None:
    arrays = run.arrays
    if "probe_inputs" in arrays:
        inputs, expected = arrays["probe_inputs"], arrays["probe_scores"]
    elif "probes" in arrays:  # the first test rows, unscaled
        inputs, expected = encoder.scale(arrays["probes"]), arrays["scores"]
    else:  # the first runs had only built-in networks
        return
    X, scores = torch.from_numpy(inputs), torch.from_numpy(expected[: len(inputs)]).float()
    # One alone as well, since a picture's answer must not depend on those beside it.
    if networks.reproduces(network, X, scores) and networks.reproduces(network, X[:1], scores[:1]):
        return
    if not networks.reproduces(network, X[:1], score(network, X.clone())[:1]):
        raise UserError(
            f"{name} gives a picture other scores in another batch. In its forward, use fixed "
            "numbers in place of the batch's mean, and no dropout in eval mode. Then train again."
        )
    raise UserError(
        f"{name} does not give the scores that {run.folder} recorded: its forward, or the test, is "
        "not as it was in training. `python -m fashionlab report` shows the code that was trained."
    )


def _fit(network: nn.Module, states: list[weights.State], path: Path) -> bool:
    fits = weights.load_into(network, states)
    if fits and not networks.is_finite(network):
        raise UserError(f"{path} holds weights that are not finite. Train it again.")
    return fits


def _from_weights(path: Path, factory: adapting.ModelFactory | None) -> Classifier:
    """With no record to say what they are, they are tried on the bundled sample."""
    states = weights.read(path)
    for candidate in [factory] if factory else PLAIN_MODELS:
        network = adapting.spare(candidate, PIXELS, len(CLOTHES.names))
        if _fit(network, states, path):
            break
    else:
        raise UserError(
            f"{path} is not the plain state_dict of a known network for 784 pixels and ten "
            f"classes: it holds {weights.contents(states[0])}. Put its {RECORD} and run.npz "
            f"beside it, or name its network with {NAME_IT}."
        )
    encoder, (images, labels) = _for_clothes(), clothes.some_clothes()
    answers = score(network, torch.from_numpy(encoder.scale(images))).argmax(dim=1)
    accuracy = float((answers.numpy() == labels).mean())
    if accuracy < NEAR_CHANCE:
        raise UserError(
            f"{path} scores {accuracy:.1%} on the bundled sample of Fashion-MNIST, near chance: it "
            "was trained on other classes or another scaling. "
            f"Put its {RECORD} and run.npz beside it."
        )
    remark = (
        f"Accuracy on the bundled sample's test images: {accuracy:.1%}\n"
        "Its probabilities are the plain softmax of its scores, so its run may have given others."
    )
    title = adapting.name_of(candidate)
    return Classifier(network.eval(), Calibration(), encoder, CLOTHES, title, path, remark=remark)
