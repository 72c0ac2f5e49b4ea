"""Print and plot runs side by side, ranking only those that took the same test."""

import hashlib
from pathlib import Path
from statistics import mean, stdev

import numpy as np
from scipy.special import bdtr

from fashionlab.cli import showing
from fashionlab.errors import UserError, note
from fashionlab.paths import BASE_DIR, OUTPUT_DIR
from fashionlab.plots import charts
from fashionlab.runs import text
from fashionlab.runs.folder import Run, folders_under, read
from fashionlab.text import Rows, table

SIGNIFICANT = 0.05
# Shown whenever they vary. The rest are shown only where runs of one recipe differ in them.
MAIN_SETTINGS = ("recipe", "epochs", "batch_size", "lr", "weight_decay", "validation", "images")


def main(folders: list[Path]) -> None:
    by_test: dict[str, list[Run]] = {}
    for run in sorted(_find(folders), key=lambda run: -run.record.metrics.accuracy):
        by_test.setdefault(run.record.data.test_fingerprint, []).append(run)
    groups = sorted(by_test.values(), key=len, reverse=True)

    if len(groups) > 1:
        print("These runs were tested on different data, so each test set is ranked on its own.\n")
    for group in groups:
        parts = [_test_set(group), table(_results(group), left=2), *_remarks(group)]
        print("\n".join(parts), end="\n\n")
        families = _families(group)
        for rows in (_differences(families), _over_seeds(families)):
            if len(rows) > 1 and len(rows[0]) > 1:
                print(table(rows), end="\n\n")
    figure = charts.comparison([(_test_set(group), _standings(group)) for group in groups])
    showing.save(figure, OUTPUT_DIR / "comparison.png")
    print(f"Plot saved: {OUTPUT_DIR / 'comparison.png'}")


def _find(tops: list[Path]) -> list[Run]:
    found: dict[Path, Run] = {}
    for top in tops or [OUTPUT_DIR]:
        inside = folders_under(top)
        if not inside:
            raise UserError(f"no run in {top} or its subfolders. Train one, or name its folder.")
        for folder in inside:
            try:
                run = read(folder.resolve())
                run.arrays  # noqa: B018 (reading them checks them)
                found[run.folder] = run
            except UserError as error:
                if tops and folder == top:
                    raise
                note(f"Left out: {error}")
    if not found:
        raise UserError("none of those runs can be read.")
    return list(found.values())


def paired_p(one: Run, other: Run) -> float:
    """McNemar's exact test: where just one run is right, could a coin have decided which?"""
    wins, losses = int(np.sum(one.right & ~other.right)), int(np.sum(other.right & ~one.right))
    return min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1)


def _name(run: Run) -> str:
    for base in (BASE_DIR, Path.cwd()):
        if base in run.folder.parents:
            return str(run.folder.relative_to(base))
    return str(run.folder)


def _test_set(group: list[Run]) -> str:
    record = group[0].record
    heading = f"Tested on {sum(record.data.test_counts):,} images: {record.data.release}"
    return f"{heading}\n{record.notice}".strip()


def _results(group: list[Run]) -> Rows:
    rows = [["Run", "Model", "Weights", "Test loss", "Accuracy", "95% interval", "Seconds", ""]]
    for run in group:
        record, seconds = run.record, run.record.times.train_seconds
        rows.append(
            [
                _name(run),
                record.model.title,
                "n/a" if record.model.parameters is None else f"{record.model.parameters:,}",
                text.decimals(record.metrics.loss),
                f"{record.metrics.accuracy:.2%}",
                text.interval(record),
                "n/a" if seconds is None else f"{seconds:.1f}",
                _verdict(run, group),
            ]
        )
    return rows


def _verdict(run: Run, group: list[Run]) -> str:
    if run is group[0]:
        return "best" if len(group) > 1 else ""
    return "within noise" if paired_p(run, group[0]) >= SIGNIFICANT else "worse"


def _remarks(group: list[Run]) -> list[str]:
    remarks = []
    if len(group) > 1:
        remarks.append(f"Each is set against the best by a paired test, at p = {SIGNIFICANT}.")
    for run in group:
        remarks += [f"{_name(run)}: {warning}" for warning in text.warnings(run.record)]
    return remarks


def _setup(run: Run) -> dict[str, str]:
    """All that the record says about how a run was made, but for its seed."""
    record = run.record
    if not record.history:  # trained elsewhere
        return {"recipe": record.model.title}
    model = record.model
    setup = {
        "recipe": record.recipe,
        **record.settings,
        "images": f"{record.data.training_images:,}",
        "data": record.data.fingerprint[:6],
        "scaling": record.input.scaling,
        "network": model.key or f"{model.title} {_short_digest(model.layers + model.code)}",
        "loop": _short_digest(record.loop),
    }
    return {
        name: str(value) for name, value in setup.items() if name != "seed" and value is not None
    }


def _short_digest(code: str) -> str:
    return hashlib.sha256(code.encode(errors="replace")).hexdigest()[:6]


def _families(group: list[Run]) -> list[list[Run]]:
    """Runs that differ only in seed, together."""
    families: dict[object, list[Run]] = {}
    for run in group:
        key = str(_setup(run)) if run.record.history else run.folder
        families.setdefault(key, []).append(run)
    return list(families.values())


def _family_name(family: list[Run]) -> str:
    first = _name(family[0])
    return first if len(family) == 1 else f"{first} and {len(family) - 1} more"


def _differences(families: list[list[Run]]) -> Rows:
    families = [family for family in families if family[0].record.history]
    setups = [_setup(family[0]) for family in families]

    def varies(name: str) -> bool:
        if name in (*MAIN_SETTINGS, "data", "scaling"):
            return len({setup.get(name) for setup in setups}) > 1
        by_recipe = {(setup["recipe"], setup.get(name)) for setup in setups}
        return len(by_recipe) > len({setup["recipe"] for setup in setups})

    names = list(filter(varies, dict.fromkeys(name for setup in setups for name in setup)))
    rows = [["How they differ", *names]]
    for family, setup in zip(families, setups, strict=True):
        rows.append([_family_name(family), *(setup.get(name, "-") for name in names)])
    return rows


def _over_seeds(families: list[list[Run]]) -> Rows:
    rows = [["The same but for the seed", "Seeds", "Mean accuracy", "Spread (standard deviation)"]]
    for family in families:
        # A repeat of one seed is no second opinion.
        by_seed = {str(run.record.settings.get("seed")): run for run in family}
        if len(by_seed) > 1:
            accuracies = [run.record.metrics.accuracy for run in by_seed.values()]
            seeds = ", ".join(sorted(by_seed, key=lambda seed: seed.zfill(10)))
            spread = f"± {stdev(accuracies):.2%}"
            rows.append([_family_name(family), seeds, f"{mean(accuracies):.2%}", spread])
    return rows


def _standings(group: list[Run]) -> list[charts.Standing]:
    standings = []
    for run in group:
        record, seconds = run.record, run.record.times.train_seconds
        name = f"{record.model.title[:32]}\n{_name(run)[-32:]}"
        remark = "" if seconds is None else f", {seconds:.1f} s"
        metrics = record.metrics
        standings.append(charts.Standing(name, metrics.accuracy, metrics.interval, remark))
    return standings
