"""Set runs side by side. Only those that took the same test are ranked together."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from scipy.special import stdtr

from fashionlab.paths import BASE_DIR
from fashionlab.runs import reporting
from fashionlab.runs.folder import Run
from fashionlab.runs.record import Record
from fashionlab.text import Cells, decimals, digest, percent

SIGNIFICANT = 0.05
# Shown whenever they vary. The rest are shown only where runs of one recipe differ in them.
MAIN = {"recipe", "epochs", "batch_size", "lr", "weight_decay", "validation"}
MAIN |= {"images", "data", "rows", "scaling", "features"}


@dataclass(frozen=True)
class SeedGroup:
    """Runs that differ only in seed."""

    runs: list[Run]

    @property
    def record(self) -> Record:
        return self.runs[0].record

    @property
    def name(self) -> str:
        first = name_of(self.runs[0])
        return first if len(self.runs) == 1 else f"{first} and {len(self.runs) - 1} more"

    @cached_property
    def seeds(self) -> list[Run]:
        """A repeat of one seed is no second opinion."""
        return list({str(run.record.settings.get("seed")): run for run in self.runs}.values())

    def accuracies(self, on_validation: bool) -> list[float]:
        records = [run.record for run in self.seeds]
        found = [r.validation_accuracy if on_validation else r.metrics.accuracy for r in records]
        return [accuracy for accuracy in found if accuracy is not None]

    def trials(self, on_validation: bool) -> int:
        return self.record.data.validation_images if on_validation else self.record.data.trials

    def figure(self, on_validation: bool) -> str:
        found, count = self.accuracies(on_validation), self.trials(on_validation)
        spread = f" ± {percent(stdev(found), count)}" if len(found) > 1 else ""
        return percent(fmean(found) if found else None, count) + spread

    def results(self) -> dict[str, str]:
        """Its row of the table, by heading."""
        model, trials = self.record.model, self.record.data.trials
        records = [run.record for run in self.seeds]
        losses = [r.metrics.loss for r in records if r.metrics.loss is not None]
        times = [r.times.train_seconds for r in records if r.times.train_seconds is not None]
        interval = [fmean(r.metrics.interval[end] for r in records) for end in (0, 1)]
        return {
            "Run": self.name,
            "Model": model.title,
            "Weights": "n/a" if model.parameters is None else f"{model.parameters:,}",
            "Seeds": str(len(records)),
            "Validation": self.figure(on_validation=True),
            "Test": self.figure(on_validation=False),
            "95% interval": " to ".join(percent(end, trials) for end in interval),
            "Test loss": decimals(fmean(losses) if losses else None, trials),
            "Seconds": f"{fmean(times):.1f}" if times else "n/a",
        }


class Comparison:
    """The families that took one test, the best first."""

    def __init__(self, runs: list[Run]) -> None:
        alike: dict[object, list[Run]] = {}
        results: dict[object, object] = {}
        for run in runs:
            setup, accuracy = str(_setup(run)), run.record.metrics.accuracy
            # One seed with two results: something differs that the record does not show.
            first = results.setdefault((setup, run.record.settings.get("seed")), accuracy)
            is_alike = run.record.settings and first == accuracy
            alike.setdefault(setup if is_alike else run.folder, []).append(run)
        self.runs, self.seed_groups = runs, [SeedGroup(some) for some in alike.values()]
        self.on_validation = all(group.accuracies(True) for group in self.seed_groups)
        self.seed_groups.sort(key=lambda group: -fmean(group.accuracies(self.on_validation) or [0]))

    @property
    def heading(self) -> str:
        data = self.runs[0].record.data
        return f"Tested on {sum(data.test_counts):,} images: {data.release}"

    def results(self) -> Cells:
        verdicts = zip(self.seed_groups, self._verdicts(), strict=True)
        rows = [group.results() | {"": verdict} for group, verdict in verdicts]
        return [list(rows[0]), *(list(row.values()) for row in rows)]

    def _verdicts(self) -> list[str]:
        best, *others = self.seed_groups
        chances = [p_value(best, other, self.on_validation) for other in others]
        # No row is worse while one below it may be as good as the best.
        rest = [
            "worse" if max(chances[at:]) < SIGNIFICANT else "within noise"
            for at in range(len(others))
        ]
        return ["best" if others else "", *rest]

    def remarks(self) -> list[str]:
        remarks = []
        if len(self.seed_groups) > 1 and self.on_validation:
            remarks.append("Ranked by validation accuracy, so that the test only reports.")
        elif len(self.seed_groups) > 1:
            remarks.append(
                "Ranked by the test, which flatters the best. To choose, give each --validation."
            )
        if any(len(group.seeds) > 1 for group in self.seed_groups):
            remarks.append(
                "Runs that differ only in seed are one row: their mean ± standard deviation."
            )
        sources: dict[str, list[str]] = {}
        for run in self.runs:
            for warning in reporting.warnings(run.record):
                sources.setdefault(warning, []).append(name_of(run))
        return remarks + [f"{', '.join(names)}: {warning}" for warning, names in sources.items()]

    def differences(self) -> Cells:
        """Empty if there are none."""
        seed_groups = [group for group in self.seed_groups if group.record.settings]
        setups = [_setup(group.runs[0]) for group in seed_groups]

        def varies(name: str) -> bool:
            if name in MAIN:
                return len({setup.get(name) for setup in setups}) > 1
            by_recipe = {(setup["recipe"], setup.get(name)) for setup in setups}
            return len(by_recipe) > len({setup["recipe"] for setup in setups})

        names = list(filter(varies, dict.fromkeys(name for setup in setups for name in setup)))
        rows = [["How they differ", *names]]
        for group, setup in zip(seed_groups, setups, strict=True):
            rows.append([group.name, *(setup.get(name, "-") for name in names)])
        return rows if names else []

    def by_class(self) -> Cells:
        record = self.runs[0].record
        rows = [["Class", *(group.name for group in self.seed_groups)]]
        for label in np.flatnonzero(record.data.test_counts):
            rows.append([record.class_names[label]])
            for group in self.seed_groups:
                recalls = [run.record.metrics.classes[label].recall or 0 for run in group.seeds]
                rows[-1].append(percent(fmean(recalls), record.data.test_counts[label]))
        return rows


def by_test_set(runs: list[Run]) -> list[Comparison]:
    by_test: dict[str, list[Run]] = {}
    for run in runs:
        by_test.setdefault(run.record.data.test_fingerprint, []).append(run)
    return [Comparison(some) for some in sorted(by_test.values(), key=len, reverse=True)]


def p_value(one: SeedGroup, other: SeedGroup, on_validation: bool) -> float:
    """A t-test of the gap between them, against the luck of the images and of the seeds."""
    both, trials = (one, other), min(one.trials(on_validation), other.trials(on_validation))
    if trials < 2:
        return 1
    found = [group.accuracies(on_validation) for group in both]
    means = [fmean(accuracies) for accuracies in found]
    if on_validation:  # each had images of its own
        variance = sum(p * (1 - p) / f.trials(True) for p, f in zip(means, both, strict=True))
    else:  # they had the same images, so only those on which they differ count
        first, second = (np.mean([run.right for run in group.seeds], axis=0) for group in both)
        variance = float(np.var(first - second, ddof=1)) / trials
    variance += sum(stdev(each) ** 2 / len(each) for each in found if len(each) > 1)
    return 2 * float(stdtr(trials - 1, -abs(means[0] - means[1]) / math.sqrt(variance + 1e-20)))


def name_of(run: Run) -> str:
    for base in (BASE_DIR, Path.cwd()):
        if base in run.folder.parents:
            return str(run.folder.relative_to(base))
    return str(run.folder)


def _setup(run: Run) -> dict[str, str]:
    """All that the record says about how a run was made, but for its seed."""
    record, model = run.record, run.record.model
    setup = {
        "recipe": record.recipe,
        **record.settings,
        "images": f"{record.data.training_images:,}",
        "data": record.data.fingerprint[:6],
        "scaling": record.input.scaling,
        "features": record.input.features.partition(" ")[0] or None,
        "network": model.key or f"{model.title} {digest(model.layers + model.code)}",
        "loop": digest(record.loop + record.test_code),
    }
    return {
        name: str(value) for name, value in setup.items() if name != "seed" and value is not None
    }
