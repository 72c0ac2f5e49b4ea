"""What the plots contain, against scikit-learn and the arrays that they were given."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from sklearn import metrics

from fashionlab import evaluate, plots
from fashionlab.errors import UserError
from fashionlab.plots import fonts
from fashionlab.plots.style import rendered
from fashionlab.training.history import Candidate, Epoch


def made_up(classes=10, count=300, names=None):
    random = np.random.default_rng(0)
    labels = np.arange(count) % classes
    scores = np.exp(random.normal(size=(count, classes)) + 2.5 * np.eye(classes)[labels])
    names = names or [f"kind {label}" for label in range(classes)]
    return evaluate(labels, scores / scores.sum(axis=1, keepdims=True), names)


def tiles(figure):
    (chart,) = figure.axes
    pairs = list(zip(chart.images, chart.texts, strict=True))
    for image, caption in pairs:  # each caption stands just below its own picture
        left, right, bottom, _ = image.get_extent()
        assert caption.get_position() == pytest.approx(((left + right) / 2, bottom), abs=0.1)
    return [(np.asarray(image.get_array()), caption.get_text()) for image, caption in pairs]


@pytest.mark.parametrize("classes", [2, 26])
def test_the_confusion_matrix_shows_each_count_in_its_cell(classes):
    evaluation = made_up(classes)
    chart = plots.confusion_matrix(evaluation).axes[0]
    shown = np.zeros((classes, classes), int)
    for count in chart.texts:
        column, row = map(int, count.get_position())
        shown[row, column] = int(count.get_text())
    expected = metrics.confusion_matrix(evaluation.labels, evaluation.predictions)
    np.testing.assert_array_equal(shown, expected)
    assert [label.get_text() for label in chart.get_yticklabels()] == evaluation.class_names
    assert (chart.get_xlabel(), chart.get_ylabel()) == ("Predicted", "Actual")


def test_the_diagonal_tells_800_from_990_and_errors_are_shaded():
    answers = np.repeat([0, 1, 1, 0], [800, 200, 990, 10])
    evaluation = evaluate(np.repeat([0, 1], 1000), np.eye(2)[answers], ["a", "b"])
    layers = plots.confusion_matrix(evaluation).axes[0].collections
    hits, errors = (each.to_rgba(each.get_array())[..., :3].mean(axis=2) for each in layers)
    assert hits[0, 0] > hits[1, 1] + 0.2
    assert errors[1, 0] > errors[0, 1] + 0.2


def test_the_roc_curves_are_scikit_learns():
    evaluation = made_up()
    whole, _, key = plots.roc_curves(evaluation).axes
    for label in range(10):
        truth, shares = evaluation.labels == label, evaluation.probabilities[:, label]
        np.testing.assert_allclose(
            whole.lines[label].get_data(),
            metrics.roc_curve(truth, shares)[:2],
        )
        entry = key.get_legend().texts[label].get_text().strip()
        assert entry == f"kind {label}: AUC {metrics.roc_auc_score(truth, shares):.3f}"


def test_the_loss_plot_has_both_curves_and_the_kept_epoch():
    history = [
        Epoch(1, 0.9, 0.5, 0.8, 0.6),
        Epoch(2, 0.5, 0.7, 0.6, 0.7),
        Epoch(3, 0.2, 0.9, 0.7, 0.65),
    ]
    loss, accuracy = plots.training_loss(history).axes
    assert [list(line.get_ydata()) for line in loss.lines[:2]] == [[0.9, 0.5, 0.2], [0.8, 0.6, 0.7]]
    assert list(accuracy.lines[1].get_ydata()) == [0.6, 0.7, 0.65]
    assert loss.lines[2].get_xdata()[0] == 2
    (plain,) = plots.training_loss([Epoch(1, 0.9, 0.5), Epoch(2, 0.5, 0.7)]).axes
    assert plain.lines[0].get_xydata().tolist() == [[1, 0.9], [2, 0.5]]


def test_the_sweep_marks_its_winner():
    candidates = [
        Candidate(0.1, 0, False, False, validation_loss=0.7, validation_accuracy=0.7),
        Candidate(0.2, 0, False, True, validation_loss=0.5, validation_accuracy=0.8),
        Candidate(9, 0, True, False),
    ]
    lines = plots.sweep(candidates).axes[0].lines
    assert [(line.get_xdata()[0], line.get_marker()) for line in lines] == [(0.7, "o"), (0.5, "D")]


def test_each_caption_belongs_to_its_picture():
    evaluation = made_up()
    pictures = np.arange(300).repeat(784).reshape(300, 784)  # each is its own row number
    sure = evaluation.probabilities.max(axis=1)
    for draw, count in ((plots.predictions, 9), (plots.mistakes, 15)):
        shown = {picture[0, 0]: caption for picture, caption in tiles(draw(evaluation, pictures))}
        assert len(shown) == count
        for row, caption in shown.items():
            truth, said = evaluation.labels[row], evaluation.predictions[row]
            expected = f"Right: kind {said}\nprobability {sure[row]:.2f}"
            if said != truth:
                expected = expected.replace("Right", "Wrong") + f"\nTruth: kind {truth}"
                expected += f"\nprobability {evaluation.probabilities[row, truth]:.2f}"
            assert caption == expected
    wrong = np.flatnonzero(evaluation.labels != evaluation.predictions)
    truths = evaluation.probabilities[np.arange(300), evaluation.labels]
    assert list(shown) == sorted(wrong, key=lambda row: truths[row])[:15]


def test_a_mistaken_photograph_is_shown_with_its_file_name(tmp_path):
    Image.new("RGB", (40, 30), "red").save(tmp_path / "IMG_7.png")
    evaluation = evaluate([0], [[0.2, 0.8]], ["a", "b"])
    ((picture, caption),) = tiles(plots.mistakes(evaluation, [tmp_path / "IMG_7.png"]))
    assert picture[0, 0].tolist() == [255, 0, 0]
    assert caption.endswith("IMG_7.png")


def test_weights_are_blue_for_and_red_against():
    weights = np.repeat([[1.0], [-1.0]], 784, axis=1)
    (first, name), (second, _) = tiles(plots.weights(weights, ["for", "against"]))
    assert (name, first[0, 0, :3].argmax(), second[0, 0, :3].argmax()) == ("for", 2, 0)


def test_a_name_is_never_read_as_a_formula():
    evaluation = made_up(2, names=[r"$\oops$", "_b"])
    for figure in (plots.confusion_matrix(evaluation), plots.roc_curves(evaluation)):
        assert rendered(figure).startswith(b"\x89PNG")


def test_names_in_another_script_are_told_apart_with_a_font_or_without(monkeypatch):
    def ticks(names):
        figure = plots.confusion_matrix(made_up(2, names=names))
        labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
        return labels, figure.get_supxlabel(), rendered(figure)

    if fonts.family_for("모"):  # the same boxes would give the same picture
        assert ticks(["모자", "바지"])[2] != ticks(["바지", "모자"])[2]
    monkeypatch.setattr(fonts, "_system_fonts", list)
    monkeypatch.setattr(fonts, "family_for", fonts.family_for.__wrapped__)
    labels, footer, _ = ticks(["모자", "café"])
    assert labels == ["class 0", "café"]
    assert "No font" in footer


@pytest.mark.parametrize("seed", range(5))
def test_each_auc_belongs_to_its_class_with_ties_and_absent_classes(seed):
    random, names = np.random.default_rng(seed), np.array(["a", "a rather long name", "c", "d"])
    labels, votes = random.integers(3, size=30), random.integers(1, 4, (30, 4)) * [1, 1, 0, 1]
    evaluation = evaluate(labels, votes / votes.sum(axis=1, keepdims=True), names)
    for label in range(3):
        auc = metrics.roc_auc_score(labels == label, evaluation.probabilities[:, label])
        assert evaluation.classes[label].auc == pytest.approx(auc)


def test_every_saved_plot_has_something_on_it(trained):
    files = list(trained.glob("*.png"))
    assert len(files) == 6
    for file in files:
        body = np.asarray(Image.open(file).convert("L"))[80:-80]
        assert (body < 200).mean() > 0.005, file


@pytest.mark.parametrize(
    ("labels", "probabilities", "cause"),
    [
        ([0, 1], [0, 1], "shape"),
        ([0, 1], [[3, -1], [0, 2]], "softmax"),
        ([0, 2], np.eye(2), "0 to 1"),
        ([0, 1], np.full((2, 2), np.nan), "not finite"),
    ],
)
def test_evaluate_refuses_what_is_no_test(labels, probabilities, cause):
    with pytest.raises(UserError, match=cause):
        evaluate(labels, probabilities, ["a", "b"])


@pytest.mark.parametrize(
    "names",
    [
        [f"Пластиковые бутылки {kind} для переработки отходов" for kind in ("белые", "синие")],
        [f"リサイクルできる{kind}ペットボトルとそのキャップとラベル" for kind in ("白い", "青い")],
    ],
)
def test_long_names_stay_different_and_do_not_overprint(names):
    evaluation = made_up(2, names=names)
    ticks = plots.confusion_matrix(evaluation).axes[0].get_yticklabels()
    assert len({tick.get_text() for tick in ticks}) == 2
    rendered(figure := plots.mistakes(evaluation, np.zeros((300, 784))))
    boxes = [
        caption.get_window_extent(FigureCanvasAgg(figure).get_renderer())
        for caption in figure.axes[0].texts
    ]
    assert len(boxes) > 5
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
