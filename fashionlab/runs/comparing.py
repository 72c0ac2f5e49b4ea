"""Set runs side by side. Only those that took the same test are compared."""

import difflib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

import numpy as np

from fashionlab import intervals
from fashionlab.runs import reporting
from fashionlab.runs.folder import Run
from fashionlab.runs.record import Record
from fashionlab.text import Cells, decimals, percent, places
from fashionlab.training.history import short


@dataclass(frozen=True)
class SeedGroup:
    """Runs that differ only in seed."""

    runs: list[Run]

    @property
    def record(self) -> Record:
        return self.runs[0].record

    @property
    def name(self) -> str:
        first = self.runs[0].name
        return first if len(self.runs) == 1 else f"{first} and {len(self.runs) - 1} more"

    @cached_property
    def seeds(self) -> list[Run]:
        """One run for each seed: a repeat is no independent sample."""
        by_seed = {str(run.record.settings.get("seed")): run for run in self.runs}
        # A script with a seed of its own gives the same weights whatever the recipe's.
        return list(
            {str(run.record.weights or seed): run for seed, run in by_seed.items()}.values()
        )

    def accuracies(self, on_validation: bool) -> list[float]:
        records = [run.record for run in self.seeds]
        found = [r.validation_accuracy if on_validation else r.metrics.accuracy for r in records]
        return [accuracy for accuracy in found if accuracy is not None]

    def trials(self, on_validation: bool) -> int:
        data = self.record.data
        return data.validation_groups or data.validation_images if on_validation else data.trials

    def figure(self, on_validation: bool) -> str:
        found, count = self.accuracies(on_validation), self.trials(on_validation)
        std = f" ± {percent(stdev(found), count)}" if len(found) > 1 else ""
        return percent(fmean(found) if found else None, count) + std

    def interval(self, on_validation: bool) -> intervals.Interval:
        mean = fmean(self.accuracies(on_validation) or [math.nan])
        return intervals.wilson_interval(mean, self.trials(on_validation))


def difference(one: SeedGroup, first: SeedGroup, on_validation: bool) -> str:
    """In points of accuracy, with its 95% interval."""
    ours, theirs = one.accuracies(on_validation), first.accuracies(on_validation)
    if not ours or not theirs:
        return "n/a"
    gap = fmean(ours) - fmean(theirs)
    # Each has validation images of its own. Two runs may also have grouped one test differently.
    if on_validation or len({run.groups.tobytes() for run in one.seeds + first.seeds}) > 1:
        margins = intervals.unpaired_margins(
            (fmean(ours), one.trials(on_validation)), (fmean(theirs), first.trials(on_validation))
        )
    else:
        rights = [np.mean([run.right for run in group.seeds], axis=0) for group in (one, first)]
        margins = intervals.paired_margins(rights[0] - rights[1])
    below, above = (math.hypot(each, intervals.seed_margin(ours, theirs)) for each in margins)
    digits = places(first.trials(on_validation)) - 2
    shown = gap, max(gap - below, -1), min(gap + above, 1)
    return "{} ({} to {})".format(*(f"{100 * each:+z.{digits}f}" for each in shown))


class Comparison:
    """The runs that took one test, in the order in which they were given."""

    def __init__(self, runs: list[Run]) -> None:
        alike: dict[object, list[Run]] = {}
        results: dict[object, object] = {}
        for run in runs:
            record, setup = run.record, str((_setup(run.record), _code(run.record)))
            # One seed with two results: something differs that the record does not show.
            first = results.setdefault(
                (setup, record.settings.get("seed")), record.metrics.accuracy
            )
            is_alike = record.code and first == record.metrics.accuracy
            alike.setdefault(setup if is_alike else run.folder, []).append(run)
        self.runs, self.seed_groups = runs, [SeedGroup(some) for some in alike.values()]
        self.first, *self.others = self.seed_groups
        self.on_validation = all(group.accuracies(True) for group in self.seed_groups)

    @property
    def heading(self) -> str:
        data = self.first.record.data
        return f"Tested on {sum(data.test_counts):,} images: {data.release}"

    def results(self) -> Cells:
        rows = [["Run", "Test", "95% interval", "Validation"]]
        for group in self.seed_groups:
            ends = (percent(end, group.trials(False)) for end in group.interval(False))
            rows.append([group.name, group.figure(False), " to ".join(ends), group.figure(True)])
        return rows

    def differences(self) -> Cells:
        """Empty if there is only one row."""
        measures = {"Test": False, "Validation": True} if self.on_validation else {"Test": False}
        rows = [["Difference from the first", *measures]]
        for group in self.others:
            rows.append(
                [group.name, *(difference(group, self.first, m) for m in measures.values())]
            )
        return rows if self.others else []

    def models(self) -> Cells:
        rows = [["Run", "Model", "Weights", "Seeds", "Test loss", "Seconds"]]
        for group in self.seed_groups:
            model, records = group.record.model, [run.record for run in group.seeds]
            size = "n/a" if model.parameters is None else f"{model.parameters:,}"
            loss = decimals(_mean([r.metrics.loss for r in records]), group.trials(False))
            seconds = _mean([r.times.train_seconds for r in records])
            time = "n/a" if seconds is None else f"{seconds:.1f}"
            rows.append([group.name, model.title, size, str(len(records)), loss, time])
        return rows

    def remarks(self) -> list[str]:
        remarks, has_seeds = [], any(len(group.seeds) > 1 for group in self.seed_groups)
        if self.others:
            remarks.append(
                "A difference is in points of accuracy. Its 95% interval covers the luck of which "
                "images were held out. It covers the luck of the seed only where one of the two "
                "rows has several seeds, and does not allow for the number of rows."
            )
            advice = "" if self.on_validation else " Give each run --validation."
            remarks.append(f"Choose on validation data, so that the test only reports.{advice}")
        if has_seeds:
            remarks.append(
                "Runs that differ only in seed are one row: their mean ± standard deviation."
            )
        sources: dict[str, list[str]] = {}
        for run in self.runs:
            for warning in reporting.warnings(run.record):
                sources.setdefault(warning, []).append(run.name)
        return remarks + [f"{', '.join(names)}: {warning}" for warning, names in sources.items()]

    def setups(self) -> Cells:
        """What varies among the rows. Empty if nothing does."""
        groups = [group for group in self.seed_groups if group.record.settings]
        setups = [_setup(group.record) for group in groups]
        for name, noun in (("data", "set"), ("package", "version")):  # digests, shown as numbers
            digests = list(dict.fromkeys(setup[name] for setup in setups))
            for setup in setups:
                setup[name] = f"{noun} {digests.index(setup[name]) + 1}"
        names = dict.fromkeys(name for setup in setups for name in setup)
        varying = [name for name in names if len({setup.get(name) for setup in setups}) > 1]
        # An optimizer's details are shown only where the recipes do not explain them.
        recipes = [str(group.record.settings | {"seed": None}) for group in groups]
        for name in [name for name in varying if "'s " in name]:
            values = (setup.get(name) for setup in setups)
            if len(set(zip(recipes, values, strict=True))) == len(set(recipes)):
                varying.remove(name)
        # A flag that sets one of the recipe's values would say the same twice.
        varying = [n for n in varying if not (n[:2] == "--" and n[2:].replace("-", "_") in varying)]
        rows = [["Run", "How they differ, by their recipes, flags and optimizers"]]
        for group, setup in zip(groups, setups, strict=True):
            rows.append([group.name, ", ".join(f"{n} {setup[n]}" for n in varying if n in setup)])
        return rows if varying else []

    def code_differences(self) -> list[str]:
        """A diff for each file that is not as the first row has it."""
        diffs, groups = [], [group for group in self.seed_groups if group.record.code]
        for group in groups[1:]:
            before, after = _code(groups[0].record), _code(group.record)
            files = [*groups[0].record.texts, *group.record.texts, *sorted(before.keys() & after)]
            for file in dict.fromkeys(files):
                old, new = (code.get(file, "").splitlines() for code in (before, after))
                names = f"{groups[0].name}: {file}", f"{group.name}: {file}"
                diffs.append("\n".join(difflib.unified_diff(old, new, *names, n=1, lineterm="")))
        return list(filter(None, diffs))

    def recalls(self, groups: Sequence[SeedGroup]) -> Cells:
        record = self.first.record
        rows = [["Class", *(group.name for group in groups)]]
        for label in np.flatnonzero(record.data.test_counts):
            rows.append([record.class_names[label]])
            for group in groups:
                recalls = [run.record.metrics.classes[label].recall or 0 for run in group.seeds]
                rows[-1].append(percent(fmean(recalls), record.data.test_counts[label]))
        return rows


def by_test_set(runs: list[Run]) -> list[Comparison]:
    by_test: dict[str, list[Run]] = {}
    for run in runs:
        by_test.setdefault(run.record.data.test_fingerprint, []).append(run)
    return [Comparison(some) for some in sorted(by_test.values(), key=len, reverse=True)]


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _setup(record: Record) -> dict[str, str]:
    """All that the record says about how a run was made, but for its code and its seed."""
    setup = {
        "recipe": record.recipe,
        **record.settings,
        **{f"--{name.replace('_', '-')}": value for name, value in record.flags.items()},
        "ran": " then ".join(optimizer.name for optimizer in record.optimizers) or None,
        "images": f"{sum(record.data.train_counts):,}",
        "data": f"{record.data.fingerprint} {record.class_names}",
        "scaling": record.input.scaling,
        "features": record.input.features.partition(" ")[0] or None,
        "package": record.package,
    }
    groups = [group for optimizer in record.optimizers for group in optimizer.groups]
    for number, group in enumerate(groups, 1):
        whose = "optimizer's" if len(groups) == 1 else f"group {number}'s"
        setup |= {f"{whose} {key}": short(value) for key, value in group.items() if value}
    return {n: str(v) for n, v in setup.items() if n not in ("seed", "--seed") and v is not None}


def _code(record: Record) -> dict[str, str]:
    return {
        file: re.sub(r"(?m)^SEED = \d+", "SEED = …", text) for file, text in record.code.items()
    }
