"""A trained model, all that is known of its training, and its test."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fashionlab import devices
from fashionlab.arrays import to_numpy
from fashionlab.errors import UserError
from fashionlab.models import MODELS
from fashionlab.training.adapting import ModelFactory, name_of
from fashionlab.training.calibration import Calibration
from fashionlab.training.examples import Examples
from fashionlab.training.history import Candidate, Epoch
from fashionlab.training.log import Log
from fashionlab.training.recipes import Recipe
from fashionlab.training.spelling import code_of

PROBES = 16
type Test = Callable[[nn.Module, Tensor, torch.device], Tensor]


class TestResult(NamedTuple):
    scores: Tensor  # their softmax is the probabilities
    raw_scores: Tensor  # as the network gave them, before its calibration
    X: Tensor
    probes: Tensor  # a few rows and the saved model's raw scores, to know it again by
    probe_scores: Tensor
    code: str


@dataclass(eq=False)
class Outcome:
    model: nn.Module  # with the winner's best weights
    factory: ModelFactory
    calibration: Calibration
    log: Log  # the winner's
    sweep: list[Candidate]  # empty unless there was a choice
    examples: Examples  # all that it was given, validation rows included
    loop_code: str
    folds: dict[int, Outcome] = field(default_factory=dict)  # each trained without that fold
    rescale: Callable[[Tensor], Tensor] = lambda X: X  # a fold's, which its test had no part in
    started: float = 0  # by time.perf_counter
    seconds: float = 0

    @property
    def recipe(self) -> Recipe:
        return self.log.recipe

    @property
    def history(self) -> list[Epoch]:
        return self.log.history

    @property
    def weights_file(self) -> str:
        word = re.sub(r"\W", "", name_of(self.factory).lower())
        if isinstance(self.factory, str) or word == "fashionlogisticregression":
            word = MODELS[self.factory if isinstance(self.factory, str) else "softmax"].word
        dataset = self.examples.dataset
        return f"{dataset.encoder.prefix if dataset else 'fashion'}_{word}_model.pth"

    def test(self, test: Test, X_test: Any) -> TestResult:
        """Call `test` on each row, with a model that never trained on it."""
        X, dataset = torch.tensor(to_numpy(X_test), dtype=torch.float32), self.examples.dataset

        def scores_of(model: nn.Module, rows: Tensor) -> Tensor:
            with devices.full_precision():
                return test(model, rows.clone(), self.examples.X.device).detach().cpu()

        probes = (X if len(X) else self.examples.X.cpu())[:PROBES]
        parts: list[tuple[Outcome, Any]] = [(self, slice(None))] if len(X) else []
        if dataset and (folds := dataset.test_folds) is not None:
            if len(X) != len(folds):
                raise UserError("with no test set, every picture is tested. Leave X_test whole.")
            parts = [(self.folds.get(fold, self), folds == fold) for fold in set(folds.tolist())]
        raw = torch.zeros(len(X), self.recipe.classes)
        scores = self.calibration(raw)
        for outcome, rows in parts:
            raw[rows] = scores_of(outcome.model, outcome.rescale(X[rows]))
            scores[rows] = outcome.calibration(raw[rows])
        return TestResult(scores, raw, X, probes, scores_of(self.model, probes), code_of(test))
