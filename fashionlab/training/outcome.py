"""A trained model, all that is known of its training, and its test."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fashionlab import devices
from fashionlab.arrays import evenly_spaced, to_numpy
from fashionlab.errors import UserError
from fashionlab.models import MODELS, score
from fashionlab.training import networks
from fashionlab.training.adapting import name_of
from fashionlab.training.calibration import Calibration
from fashionlab.training.examples import Examples, Rescale
from fashionlab.training.history import Candidate, Epoch
from fashionlab.training.log import Log
from fashionlab.training.recipes import Recipe

PROBES = 16
type Test = Callable[[nn.Module, Tensor, torch.device], Tensor]


class TestResult(NamedTuple):
    scores: Tensor  # their softmax is the probabilities
    raw_scores: Tensor  # as the network gave them, before its calibration
    X: Tensor
    model: nn.Module
    state: networks.State  # its weights when it was tested
    probes: Tensor  # a few rows and its raw scores for them, which loading checks
    probe_scores: Tensor


@dataclass(eq=False)
class Outcome:
    model: nn.Module  # as `train` returned it for the best recipe
    calibration: Calibration
    log: Log
    examples: Examples  # all that it was given, validation rows included
    sweep: list[Candidate] = field(default_factory=list)  # empty unless there was a choice
    folds: dict[int, Outcome] = field(default_factory=dict)  # each trained without that fold
    rescale: Rescale = lambda X: X  # standardisation fitted on a fold's training rows
    returned_scores: Tensor | None = None  # with folds: `sample_scores` of the model as returned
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
        model, dataset = self.recipe.model, self.examples.dataset
        word = MODELS[model].word if isinstance(model, str) else name_of(model).lower()
        word = re.sub(r"\W", "", word).replace("fashionlogisticregression", "logistic")
        return f"{dataset.encoder.prefix if dataset else 'fashion'}_{word}_model.pth"

    def sample_scores(self, model: nn.Module) -> Tensor:
        """For some training rows. They change if the model does."""
        X = self.examples.X[evenly_spaced(len(self.examples), 256)]
        with torch.random.fork_rng(devices=[]), devices.full_precision():
            torch.default_generator.manual_seed(0)  # a forward may draw random numbers
            return score(model, X).float()

    def test(self, test: Test, model: nn.Module, X_test: Any) -> TestResult:
        """Call `test` on the model or, with no test set, on each fold's."""
        X, dataset = torch.tensor(to_numpy(X_test), dtype=torch.float32), self.examples.dataset

        def scores_of(network: nn.Module, rows: Tensor) -> Tensor:
            with devices.full_precision():
                return test(network, rows.clone(), self.examples.X.device).detach().cpu().float()

        raw = torch.zeros(len(X), self.recipe.classes)
        scores = self.calibration(raw)
        if dataset and (folds := dataset.test_folds) is not None:
            self._check_unchanged(model, len(X) == len(folds))
            for fold in set(folds.tolist()):
                outcome, rows = self.folds.get(fold, self), folds == fold
                raw[rows] = scores_of(outcome.model, outcome.rescale(X[rows]))
                scores[rows] = outcome.calibration(raw[rows])
        elif len(X):
            raw = scores_of(model, X)
            scores = self.calibration(raw)
        probes = (X if len(X) else self.examples.X.cpu())[:PROBES]
        state = networks.tensors_of(model.state_dict())
        return TestResult(scores, raw, X, model, state, probes, scores_of(model, probes))

    def _check_unchanged(self, model: nn.Module, has_every_row: bool) -> None:
        if not has_every_row:
            raise UserError("with no test set, every picture is tested. Leave X_test whole.")
        before = self.returned_scores
        if before is not None and not self.sample_scores(model).allclose(before, 1e-3, 1e-3):
            raise UserError(
                "the model was changed after `train` returned it. With no test set, what is tested "
                "is `train`, once for each fold, so the accuracy would not be this model's. "
                "Make the change inside `train`, or give the data a test set."
            )
