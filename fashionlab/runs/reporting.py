"""A run's record as tables and sentences, for the terminal, evaluation.txt and the report."""

import numpy as np

from fashionlab.intervals import is_near_baseline
from fashionlab.runs.record import Record
from fashionlab.text import Cells, count, decimals, percent, some, table

LOW_RECALL = 0.25


def accuracy(record: Record) -> str:
    return percent(record.metrics.accuracy, sum(record.data.test_counts))


def interval(record: Record) -> str:
    tested = sum(record.data.test_counts)
    return " to ".join(percent(end, tested) for end in record.metrics.interval)


def right(record: Record) -> str:
    """As in "845 of 1,000 test images"."""
    data, hits = record.data, np.trace(record.metrics.confusion)
    noun = "groups of test images" if data.trials < sum(data.test_counts) else "test images"
    return f"{count(hits)} of {data.trials:,} {noun}"


def _by_recall(record: Record) -> list[tuple[str, float, float]]:
    """Each tested class's name, its recall, and its number of groups, the worst first."""
    confusion = np.array(record.metrics.confusion)
    classes = zip(record.class_names, confusion.diagonal(), confusion.sum(axis=1), strict=True)
    recalls = [(name, hits / groups, groups) for name, hits, groups in classes if groups]
    return sorted(recalls, key=lambda each: each[1])


def _recalls(classes: list[tuple[str, float, float]]) -> str:
    return some([f"{name} (recall {recall:.0%})" for name, recall, _ in classes], 3)


def warnings(record: Record) -> list[str]:
    """What makes the accuracy other than it seems."""
    metrics, data, found = record.metrics, record.data, list(record.data.warnings)
    tested, confusion = sum(data.test_counts), np.array(metrics.confusion)
    if metrics.accuracy is not None:
        usual = confusion.trace() / confusion.sum()
        if abs(metrics.accuracy - usual) > 0.1 / tested + 1e-6:
            found.append(
                f"the accuracy is the script's own. The highest score is right for "
                f"{percent(usual, tested)}, and every other figure goes by that."
            )
        baseline = max(metrics.baseline_accuracy, confusion.sum(axis=1).max() / confusion.sum())
        if is_near_baseline(metrics.accuracy, data.trials, baseline):
            found.append(
                f"{accuracy(record)} is not clearly better than the baseline of "
                f"{percent(baseline, tested)}, from always naming one class. Check the data, "
                "the size of the test set, the learning rate and the number of epochs."
            )
    if missed := [each for each in _by_recall(record) if each[1] < LOW_RECALL and each[2] > 1]:
        found.append(f"it hardly ever gets these right: {_recalls(missed)}.")
    return [f"Warning: {warning}" for warning in found]


def weakest(record: Record) -> str:
    classes = [each for each in _by_recall(record)[:3] if each[1] < 0.9999]
    return f"Weakest classes: {_recalls(classes)}" if classes else ""


def mistakes(record: Record) -> Cells:
    rows = [[m.file, m.truth, m.answer, f"{m.probability:.2f}"] for m in record.mistakes]
    return [["Picture", "Filed as", "Taken for", "Probability of its label"], *rows]


def method(record: Record) -> str:
    """Sentences on how the test was taken, where that is not plain."""
    data, tested, sentences = record.data, sum(record.data.test_counts), []
    if data.in_folds and tested:
        sentences.append(
            "Tested in folds: each picture was scored by a model that never saw it or its copies. "
            "The saved model draws on every fold."
        )
    if data.trials < tested:
        sentences.append(
            f"The test has {tested:,} pictures in {data.trials:,} groups. "
            "Copies of one picture count once."
        )
    return "\n".join(sentences)


def skipped(record: Record) -> str:
    """A sentence on the classes that were trained on but have no ROC curve, if there are any."""
    classes = zip(record.class_names, record.metrics.classes, record.data.train_counts, strict=True)
    names = [name for name, scores, trained in classes if trained and scores.auc is None]
    if not names:
        return ""
    return f"No ROC curve for {some(names)}: absent from the test set, or alone in it."


def kept(record: Record) -> str:
    """A sentence on which epoch's weights were saved and tested."""
    best, ran = record.best_epoch, len(record.history)
    if not best:
        return ""
    lowest = min(record.history, key=lambda epoch: epoch.validation_loss or 0)
    if not record.data.validation_images or lowest.epoch != best:
        return f"Training ran for {ran} epoch(s)."
    sentence = f"The weights are those of epoch {best}, which had the lowest validation loss."
    if ran < (record.settings.get("epochs") or 0):
        sentence += f" Stopped early, after epoch {ran}."
    return sentence


def class_counts(record: Record) -> Cells:
    counts = zip(record.class_names, record.data.train_counts, record.data.test_counts, strict=True)
    rows = [[name, f"{train:,}", f"{test:,}"] for name, train, test in counts if train or test]
    return [["Class", "Training", "Test"], *rows]


def per_class(record: Record) -> Cells:
    rows = [["Class", "Precision", "Recall", "F1", "AUC"]]
    for label in np.flatnonzero(record.data.test_counts):
        scores = record.metrics.classes[label]
        figures = scores.precision, scores.recall, scores.f1, scores.auc
        tested = record.data.test_counts[label]
        rows.append([record.class_names[label], *(decimals(each, tested) for each in figures)])
    return rows


def confusion(record: Record) -> Cells:
    counts = np.array(record.metrics.confusion)
    shown = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1))
    # A column is headed by its class's number, unless the names are numbers or letters themselves.
    is_short = max(map(len, record.class_names)) <= 3
    heads = [record.class_names[label] if is_short else str(label) for label in shown]
    rows = [["Actual \\ predicted", *heads]]
    for label, head in zip(shown, heads, strict=True):
        name = head if is_short else f"{head} {record.class_names[label]}"
        rows.append([name, *(count(cell).replace(",", "") for cell in counts[label, shown])])
    return rows


def confused_pairs(record: Record) -> Cells:
    errors = [
        (number, record.class_names[actual], record.class_names[predicted])
        for actual, counts in enumerate(record.metrics.confusion)
        for predicted, number in enumerate(counts)
        if number and actual != predicted
    ]
    worst = sorted(errors, key=lambda error: -error[0])[:5]
    return [["Actual", "Taken for", "Images"]] + [[a, p, count(n)] for n, a, p in worst]


def sweep(record: Record) -> Cells:
    rows = [["Candidate", "Best epoch", "Validation loss", "Validation accuracy", ""]]
    for each in record.sweep:
        if each.diverged:
            rows.append([str(each), "-", "-", "-", "diverged"])
        else:
            loss, verdict = f"{each.validation_loss:#.4g}", "chosen" if each.chosen else ""
            accuracy = percent(each.validation_accuracy, record.data.validation_images)
            rows.append([str(each), str(each.epoch), loss, accuracy, verdict])
    return rows


def settings(record: Record) -> Cells:
    recipe = {name: value for name, value in record.settings.items() if value is not None}
    return [["Recipe", record.recipe], *([name, str(value)] for name, value in recipe.items())]


def invocation(record: Record) -> list[str]:
    """Lines on what ran, where that need not be what the recipe says."""
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in record.flags.items())
    lines = [f"Optimizer: {optimizer}" for optimizer in record.optimizers]
    return lines + [f"Flags: {flags}"] * bool(flags) + [f"Device: {record.device}"]


def data(record: Record) -> Cells:
    facts = record.data
    rows = [["Data", ""], ["source", facts.source], ["release", facts.release]]
    if record.settings:
        rows.append(["training images", f"{facts.training_images:,}"])
        rows.append(["validation images", f"{facts.validation_images:,}"])
    else:  # trained elsewhere, on who knows how many of them
        rows.append(["images in the training set", f"{facts.training_images:,}"])
    rows.append(["test images", f"{sum(facts.test_counts):,}"])
    if record.input.features:
        rows.append(["features", record.input.features])
    return [*rows, ["scaling", record.input.scaling]]


def evaluation_text(record: Record, classification_report: str) -> str:
    metrics, model = record.metrics, record.model
    size = "" if model.parameters is None else f", {model.parameters:,} weights"
    tested = sum(record.data.test_counts)
    return _paragraphs(
        f"Test accuracy: {decimals(metrics.accuracy, tested)}\n"
        f"Baseline accuracy: {decimals(metrics.baseline_accuracy if tested else None, tested)}",
        classification_report,
        method(record),
        "\n".join(warnings(record)),
        record.notice,
        f"Model: {model.title}{size}\n{kept(record)}",
        f"95% interval of the accuracy: {interval(record)}\n"
        f"Test loss: {decimals(metrics.loss, tested)}\n"
        f"Mean AUC: {decimals(metrics.mean_auc, tested)}\n"
        f"Expected calibration error: {decimals(metrics.calibration_error, tested)}",
        model.caveat,
        table([[row[0], row[-1]] for row in per_class(record)]),
        skipped(record),
        "Confusion counts\n" + table(confusion(record)),
        "Most confused pairs\n" + table(confused_pairs(record), left=2),
        "Sweep\n" + table(sweep(record)) if record.sweep else "",
        table(settings(record), left=2) if record.settings else "",
        "\n".join(invocation(record)) if record.settings else "",
        table(data(record), left=2),
    )


def summary(record: Record) -> str:
    """What the terminal shows at the end."""
    metrics, tested = record.metrics, sum(record.data.test_counts)
    figures = (
        f"Test accuracy: {accuracy(record)}, 95% interval {interval(record)}\n"
        f"Baseline accuracy: {percent(metrics.baseline_accuracy, tested)}\n"
        f"Mean AUC: {decimals(metrics.mean_auc, tested)}\n{weakest(record)}"
    )
    return _paragraphs(
        figures if tested else "Test accuracy: unknown, since no picture could be tested",
        method(record),
        skipped(record),
        table(sweep(record)) if record.sweep else "",
        kept(record) if record.data.validation_images else "",
        record.notice,
        "\n".join(warnings(record)),
    )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text.rstrip() for text in texts if text) + "\n"
