"""run.json, as types. docs/results.md describes it.

Saved runs must go on opening, so a field is never removed, and a new one has a default that is
true of every older run.
"""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, field

from fashionlab.data.classes import CLOTHES, Classes
from fashionlab.data.dataset import SAMPLE_NOTICE
from fashionlab.encoders.encoder import Input
from fashionlab.evaluation import ClassScores
from fashionlab.training.history import Candidate, Epoch, OptimizerFacts

FORMAT = 1
OWN_SCALING = "changed by the user"


class ModelFacts(Struct):
    key: str  # in MODELS; empty for the user's own
    title: str
    parameters: int | None
    layers: str = ""
    method: str = ""
    caveat: str = ""  # on its probabilities
    code: str = ""  # in runs of 0.2 and 0.3
    one_vs_rest: bool = False
    smoothing: float = 0.0  # taken back out of its probabilities
    temperature: float = 1.0
    is_adapted: bool = False  # whether an Adapter took the logarithm of any softmax at its end

    def __post_init__(self) -> None:
        self.one_vs_rest = self.one_vs_rest or self.key == "ovr"


class DataFacts(Struct):
    source: str
    folder: str
    release: str
    is_sample: bool
    fingerprint: str
    test_fingerprint: str
    train_counts: list[int]  # validation images included
    test_counts: list[int]
    validation_images: int
    are_clothes: bool = True
    labels: list[str] = field(default_factory=CLOTHES.written.copy)
    warnings: list[str] = field(default_factory=list)
    in_folds: bool = False  # the test images are the training images, each scored without its fold
    test_groups: int | None = field(default=None, name="test_things")
    validation_groups: int | None = None
    rows_are_known: bool = True  # else train_hashes are of all that the script could have taken

    @property
    def trials(self) -> int:
        """The number of groups in the test."""
        return self.test_groups or sum(self.test_counts)

    @property
    def training_images(self) -> int:
        return sum(self.train_counts) - self.validation_images


class Weights(Struct):
    file: str
    sha256: str


class Metrics(Struct):
    accuracy: float | None  # None if nothing could be tested
    interval: tuple[float, float]
    baseline_accuracy: float
    loss: float | None
    mean_auc: float | None
    classes: list[ClassScores]
    confusion: list[list[int | float]]  # a group counts once, so a cell may be a fraction
    calibration_error: float | None = None
    validation_accuracy: float | None = None  # of the model that was tested


class Mistake(Struct):
    file: str  # below the data's folder
    truth: str
    answer: str
    probability: float  # of the truth


class Times(Struct):
    train_seconds: float | None
    train_and_test_seconds: float | None = None


class Record(Struct, kw_only=True):
    format: int
    created: datetime
    recipe: str = ""
    model: ModelFacts
    settings: dict[str, Any] = field(default_factory=dict)  # the recipe's
    class_names: list[str]
    input: Input
    data: DataFacts
    weights: Weights | None = None
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    sweep: list[Candidate] = field(default_factory=list)
    times: Times
    device: str = ""
    versions: dict[str, str]
    optimizers: list[OptimizerFacts] = field(default_factory=list)
    flags: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)  # the text of each of the learner's files
    package: str = ""  # a digest of the package's training code
    loop: str = ""  # these two in runs before 0.4
    test_code: str = ""
    mistakes: list[Mistake] = field(default_factory=list)  # the worst, if they came from files
    arrays_sha256: str
    metrics: Metrics
    files: list[str]

    def __post_init__(self) -> None:
        count, data = len(self.class_names), self.data
        per_class = data.train_counts, data.test_counts, data.labels, self.metrics.classes
        if {len(values) for values in per_class} != {count}:
            raise ValueError("its lists do not have an entry for each class")
        if np.shape(self.metrics.confusion) != (count, count):
            raise ValueError("its confusion matrix does not have a cell for each pair of classes")
        names = [*self.files, self.weights.file] if self.weights else self.files
        if any(name != Path(name).name or name in ("", "..") for name in names):
            raise ValueError("it names a file outside its folder")

    @property
    def classes(self) -> Classes:
        return Classes(self.class_names, self.data.labels, self.data.are_clothes)

    @property
    def texts(self) -> dict[str, str]:
        """The script and the --model file. Other modules may hold keys, so no page prints them."""
        parts = {"the model": self.model.code, "train": self.loop, "test": self.test_code}
        shown = [*list(self.code)[:1], self.flags.get("model", "").partition(":")[0]]
        whole = {name: text for name, text in self.code.items() if name in shown}
        return whole or {name: text for name, text in parts.items() if text}  # runs before 0.4

    @property
    def validation_accuracy(self) -> float | None:
        if self.code or not self.history:
            return self.metrics.validation_accuracy
        return self.history[self.best_epoch - 1].validation_accuracy  # runs before 0.4

    @property
    def title(self) -> str:
        return f"{self.model.title}, recipe {self.recipe}" if self.recipe else self.model.title

    @property
    def notice(self) -> str:
        return SAMPLE_NOTICE if self.data.is_sample else ""

    @property
    def caption(self) -> str:
        """For the foot of a plot."""
        return f"{self.title}, on the bundled sample" if self.notice else self.title
