"""A run's record as tables and text, for the terminal, evaluation.txt and the report."""

from fashionlab.classes import CLASS_NAMES
from fashionlab.console import table
from fashionlab.runs import EVALUATION, Run

Rows = list[list[str]]  # the first is the heading


def decimals(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"


def interval(run: Run) -> str:
    return "{:.2%} to {:.2%}".format(*run.record["metrics"]["interval"])


def skipped(run: Run) -> str:
    """A sentence on the classes that have no ROC curve, if there are any."""
    classes = zip(CLASS_NAMES, run.record["metrics"]["classes"], strict=True)
    names = ", ".join(name for name, scores in classes if scores["auc"] is None)
    return names and f"No ROC curve for {names}: absent from the test set, or alone in it."


def kept(run: Run) -> str:
    """A sentence on which epoch's weights were saved and tested."""
    best, ran = run.record["best_epoch"], len(run.record["history"])
    if not run.record["data"]["validation_images"]:
        return f"The weights are those of the last epoch, {best}."
    early = f" Stopped early, after epoch {ran}." * (ran < run.record["settings"]["epochs"])
    return f"The weights are those of epoch {best}, which had the lowest validation loss.{early}"


def right(run: Run) -> int:
    return sum(counts[label] for label, counts in enumerate(run.record["metrics"]["confusion"]))


def class_counts(run: Run) -> Rows:
    counts = zip(
        *(run.record["data"][f"{split}_counts"] for split in ("train", "test")), strict=True
    )
    return [["Class", "Training file", "Test file"]] + [
        [f"{label} {CLASS_NAMES[label]}", f"{train:,}", f"{test:,}"]
        for label, (train, test) in enumerate(counts)
    ]


def per_class(run: Run) -> Rows:
    classes = zip(CLASS_NAMES, run.record["metrics"]["classes"], strict=True)
    return [["Class", "Precision", "Recall", "F1", "AUC"]] + [
        [name, *(decimals(scores[key]) for key in ("precision", "recall", "f1", "auc"))]
        for name, scores in classes
    ]


def confusion(run: Run) -> Rows:
    return [["Actual \\ predicted", *map(str, range(len(CLASS_NAMES)))]] + [
        [f"{label} {CLASS_NAMES[label]}", *map(str, counts)]
        for label, counts in enumerate(run.record["metrics"]["confusion"])
    ]


def confused_pairs(run: Run) -> Rows:
    errors = [
        (count, CLASS_NAMES[actual], CLASS_NAMES[predicted])
        for actual, counts in enumerate(run.record["metrics"]["confusion"])
        for predicted, count in enumerate(counts)
        if count and actual != predicted
    ]
    worst = sorted(errors, key=lambda error: -error[0])[:5]
    return [["Actual", "Taken for", "Images"]] + [[a, p, str(count)] for count, a, p in worst]


def sweep(run: Run) -> Rows:
    rows = [["lr", "Weight decay", "Best epoch", "Validation loss", "Validation accuracy", ""]]
    for trial in run.record["sweep"]:
        row = [f"{trial['lr']:g}", f"{trial['weight_decay']:g}"]
        if trial["diverged"]:
            row += ["-", "-", "-", "diverged"]
        else:
            row += [str(trial["epoch"]), f"{trial['validation_loss']:#.4g}"]
            row += [f"{trial['validation_accuracy']:.2%}", "chosen" * trial["chosen"]]
        rows.append(row)
    return rows


def settings(run: Run) -> Rows:
    record = run.record
    named = {"recipe": record["recipe"], **record["settings"], "device": record["device"]}
    return [["Setting", "Value"]] + [[k, str(v)] for k, v in named.items() if v is not None]


def data(run: Run) -> Rows:
    facts = run.record["data"]
    held = facts["validation_images"]
    return [
        ["Data", ""],
        ["source", facts["source"]],
        ["release", facts["release"]],
        ["training images", f"{sum(facts['train_counts']) - held:,}"],
        ["validation images", f"{held:,}"],
        ["test images", f"{sum(facts['test_counts']):,}"],
    ]


def evaluation_text(run: Run, classification_report: str) -> str:
    metrics, model = run.record["metrics"], run.record["model"]
    return _paragraphs(
        f"Test accuracy: {metrics['accuracy']:.4f}\n"
        f"Baseline accuracy: {metrics['baseline_accuracy']:.4f}",
        classification_report,
        run.notice,
        f"Model: {model['title']}, {model['parameters']:,} weights\n{kept(run)}\n"
        f"95% interval of the accuracy: {interval(run)}\n"
        f"Test loss: {decimals(metrics['loss'])}\n"
        f"Mean AUC: {decimals(metrics['mean_auc'])}",
        model["caveat"],
        table([[row[0], row[-1]] for row in per_class(run)]),
        skipped(run),
        "Confusion counts\n" + table(confusion(run)),
        "Most confused pairs\n" + table(confused_pairs(run), left=2),
        "Sweep\n" + table(sweep(run)) if run.record["sweep"] else "",
        table(settings(run), left=2),
        table([*data(run), ["folder", run.record["data"]["folder"]]], left=2),
    )


def summary(run: Run) -> str:
    """What the terminal shows after training."""
    metrics, tag = run.record["metrics"], " (sample data)" * bool(run.notice)
    # evaluation.txt starts with the two accuracies, then scikit-learn's report in three blocks.
    report = (run.folder / EVALUATION).read_text("utf-8").split("\n\n")[1:4]
    return _paragraphs(
        table(sweep(run)) if run.record["sweep"] else "",
        kept(run) if run.record["data"]["validation_images"] else "",
        *report,
        skipped(run),
        f"Test accuracy: {metrics['accuracy']:.2%}{tag}, 95% interval {interval(run)}\n"
        f"Baseline accuracy: {metrics['baseline_accuracy']:.2%}{tag}\n"
        f"Mean AUC: {decimals(metrics['mean_auc'])}{tag}",
        run.notice,
    ).rstrip()


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text.rstrip() for text in texts if text) + "\n"
