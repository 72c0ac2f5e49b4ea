"""Load a run, or bare weights, and make sure that the network is the one that was trained."""

from pathlib import Path

import torch
from torch import nn

from fashionlab import networks
from fashionlab.calibration import Calibration
from fashionlab.data import likeness
from fashionlab.data.classes import CLOTHES
from fashionlab.data.table import PIXELS
from fashionlab.errors import UserError
from fashionlab.models import MODELS, score
from fashionlab.paths import OUTPUT_DIR, user_path
from fashionlab.pictures import features
from fashionlab.runs import weights
from fashionlab.runs.classifier import Classifier
from fashionlab.runs.folder import RECORD, Run, read
from fashionlab.runs.record import OWN_SCALING
from fashionlab.runs.saving import scaled

NEAR_CHANCE = 0.3
NAME_IT = "--model FILE.py:NAME, or load_run(..., model=NAME)"


def load_run(place: str | Path | None = None, model: networks.Maker | None = None) -> Classifier:
    """The model in a results folder (by default outputs/) or a .pth file.

    `model` is the class of a network of your own. A folder never causes code to run by itself.
    """
    place = OUTPUT_DIR if place is None else user_path(place)
    if not place.exists():
        raise UserError(f"there is no file or folder {place}. Check the name, or train first.")
    if place.is_dir():
        files = sorted(place.glob("*.pth"))
        usual = [file for file in files if file.name == MODELS["softmax"].weights_file]
        if (place / RECORD).exists() or not (usual or len(files) == 1):
            return _from_run(read(place), model)
        return _from_weights((usual or files)[0], model)
    if (place.parent / RECORD).exists():
        run = read(place.parent)
        if place.name == RECORD or (run.record.weights and place.name == run.record.weights.file):
            return _from_run(run, model)
    return _from_weights(place, model)


def _from_run(run: Run, maker: networks.Maker | None) -> Classifier:
    record, model = run.record, run.record.model
    if record.weights is None:
        raise UserError(f"{run.folder} holds the test results of {record.title}, but no weights.")
    if model.key not in ("", *MODELS) or record.input.features not in ("", features.NAME):
        raise UserError(f"{run.folder} holds a model that this version lacks. Upgrade fashionlab.")
    if maker is None and not model.key:
        raise UserError(
            f"{run.folder} holds your own network, {model.title}. Name its code with "
            f"{NAME_IT}. The script's class is "
            "--model train_multiclass.py:FashionLogisticRegression."
        )
    path = run.checked(record.weights.file, record.weights.sha256)
    maker, states = maker or model.key, weights.read(path)
    network = networks.spare(maker, record.input.shape[0], len(record.class_names))
    if not weights.fit(network, states, path):
        raise UserError(
            f"{networks.name_of(maker)} is not the network that was trained: {path} holds "
            f"{weights.contents(states[0])}. `python -m fashionlab report` shows the code that was."
        )
    _check_answers(network, networks.name_of(maker), run)
    calibration = Calibration(model.one_vs_rest, model.smoothing, model.temperature)
    return Classifier(network.eval(), calibration, record.classes, record.title, path, run)


def _check_answers(network: nn.Module, name: str, run: Run) -> None:
    if "probes" not in run.arrays:  # the first runs had none, and only built-in networks
        return
    X = torch.from_numpy(scaled(run.arrays["probes"]))
    scores = torch.from_numpy(run.arrays["scores"][: len(X)]).float()
    # One alone as well, since a picture's answer must not depend on those beside it.
    if networks.gives(network, X, scores) and networks.gives(network, X[:1], scores[:1]):
        return
    if run.record.input.scaling == OWN_SCALING:
        raise UserError(
            f"{run.folder} was trained on inputs with another scaling than data_prep.py's own, "
            "which predict cannot repeat. Put the scaling back, make your change in the model's "
            "forward instead, and train again."
        )
    if not networks.gives(network, X[:1], score(network, X.clone())[:1]):
        raise UserError(
            f"{name} gives a picture other scores in another batch. In its forward, use fixed "
            "numbers in place of the batch's mean, and no dropout in eval mode. Then train again."
        )
    raise UserError(
        f"{name} does not give the scores that {run.folder} recorded: its forward, or the test, is "
        "not as it was in training. `python -m fashionlab report` shows the code that was trained."
    )


def _from_weights(path: Path, maker: networks.Maker | None) -> Classifier:
    """With no record to say what they are, the bundled sample has to."""
    states = weights.read(path)
    # The file's name only settles which of two networks with the same layers comes first.
    keys = sorted(MODELS, key=lambda key: MODELS[key].weights_file != path.name)
    for candidate in [maker] if maker else keys:
        network = networks.spare(candidate, PIXELS, len(CLOTHES.names))
        if weights.fit(network, states, path):
            break
    else:
        raise UserError(
            f"{path} is not the plain state_dict of a known network for 784 pixels and ten "
            f"classes: it holds {weights.contents(states[0])}. Put its {RECORD} and run.npz "
            f"beside it, or name its network with {NAME_IT}."
        )
    title = networks.name_of(candidate)
    images, labels = likeness.some_clothes()
    X = torch.from_numpy(scaled(images))
    networks.check_shapes(network, title, X, len(CLOTHES.names))
    accuracy = float((score(network, X).argmax(dim=1).numpy() == labels).mean())
    if accuracy < NEAR_CHANCE:
        raise UserError(
            f"{path} scores {accuracy:.1%} on the bundled sample of Fashion-MNIST, near chance: it "
            "was trained on other classes or another scaling. "
            f"Put its {RECORD} and run.npz beside it."
        )
    calibration = Calibration(one_vs_rest=candidate == "ovr")
    return Classifier(network.eval(), calibration, CLOTHES, title, path, sample_accuracy=accuracy)
