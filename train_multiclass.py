"""Lesson 2: train a classifier on Fashion-MNIST, test it, and save what it learned.

    python train_multiclass.py          softmax regression, with the settings below
    python train_multiclass.py --help   other models, validation and sweeps

Softmax regression is one linear layer. It gives each of the ten classes a score: a weighted sum of
the 784 pixels, plus a bias. Training nudges those weights until the right class scores highest.
Change any line, and run it again: docs/change-it-yourself.md has ideas.
"""

from functools import partial

import torch
from sklearn.metrics import accuracy_score
from torch import Tensor, nn

import data_prep
from fashionlab import cli, evaluate, experiments, plots, runs
from fashionlab.arrays import group_weights
from fashionlab.cli.choices import read_choices
from fashionlab.cli.showing import show_run
from fashionlab.training.batches import Batches
from fashionlab.training.log import Log
from fashionlab.training.networks import pixel_weights
from fashionlab.training.recipes import Recipe

SEED = 42  # the same seed gives the same first weights and the same batches
BATCH_SIZE = 64  # images looked at for each update of the weights
LEARNING_RATE = 0.0005  # how far an update moves them
WEIGHT_DECAY = 0.0001  # a slight pull toward zero, so that no single pixel counts for too much
EPOCHS = 40  # passes over the training images


class FashionLogisticRegression(nn.Module):
    """Rows of numbers in, a score for each class out."""

    def __init__(self, inputs: int = 784, classes: int = 10) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, classes)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.linear(x)
        return scores


TUTORIAL = Recipe(
    name="tutorial",
    model=FashionLogisticRegression,
    # Cross-entropy is -log(the probability given to the right class). It applies softmax itself,
    # so the model returns raw scores.
    loss=nn.CrossEntropyLoss(),
    # Adam sizes each weight's step from its recent gradients. `fused` only makes it faster.
    optimizer=partial(torch.optim.Adam, fused=True),
    seed=SEED,
    batch_size=BATCH_SIZE,
    lr=LEARNING_RATE,
    weight_decay=WEIGHT_DECAY,
    epochs=EPOCHS,
)


def train(recipe: Recipe, X: Tensor, y: Tensor, log: Log) -> nn.Module:
    """The one training loop, for every model."""
    torch.manual_seed(recipe.seed)
    model = recipe.network(X)  # the class above, with random first weights
    recipe.initialise(model)  # only on photographs: start from what the classes' names mean
    optimizer = recipe.optimizer(model.parameters(), lr=recipe.lr, weight_decay=recipe.weight_decay)
    loader = Batches(X, y, recipe, log)  # a shuffled DataLoader, only faster
    scheduler = recipe.scheduler(optimizer, recipe.epochs * len(loader))

    for _ in range(recipe.epochs):
        model.train()
        for X_batch, y_batch in loader:
            optimizer.zero_grad()  # gradients add up, so clear the last batch's
            scores = model(X_batch)  # (64, 784) pixels in, (64, 10) scores out
            loss = recipe.loss(scores, y_batch)  # one number: how wrong were they?
            loss.backward()  # for each weight, which way lowers the loss?
            optimizer.step()  # move it a little that way
            scheduler.step()  # other recipes lower the learning rate as they go
            log.batch(loss, scores, y_batch)
        if log.epoch(model, optimizer):  # prints the mean loss, may validate, and may stop early
            break
    return model


def test(model: nn.Module, X: Tensor, device: torch.device) -> Tensor:
    """The model's scores for images that it has never seen."""
    model.to(device)
    model.eval()  # layers such as dropout act only in training
    with torch.no_grad():  # nothing is learned here, so no gradients need recording
        scores = [model(batch.to(device)) for batch in X.split(256)]
    return torch.cat(scores).cpu()


@cli.command
def main() -> None:
    chosen = read_choices(TUTORIAL, __file__)

    # 1. Load.
    data = data_prep.load(chosen.data, chosen.features, chosen.device.type, folds=True)
    dataset, names, y_test = data.DATASET, data.CLASS_NAMES, data.y_test
    print(dataset, chosen, sep="\n")
    output = runs.choose_folder(chosen.output, dataset)

    # 2. Train. All the images fit on the device, so they go there once and stay.
    X = torch.as_tensor(data.X_train, dtype=torch.float32, device=chosen.device)
    y = torch.tensor(data.y_train.to_numpy(), device=chosen.device)
    outcome = experiments.run(train, chosen.recipes, (X, y), dataset)
    model = outcome.model

    with runs.draft(output, model) as folder:  # takes the last run's place only once it is whole
        # 3. Save the weights, from the CPU so that they load on any machine.
        torch.save(model.cpu().state_dict(), folder / outcome.weights_file)

        # 4. Test. Softmax turns scores into probabilities, and the highest is the prediction.
        result = outcome.test(test, model, data.X_test)  # calls `test`, above
        probabilities = result.scores.softmax(dim=1).numpy()
        predictions = probabilities.argmax(axis=1)
        groups = dataset.test_groups(y_test)  # the copies of one picture are a group
        share = group_weights(groups)  # all 1, unless there are copies: a group counts once
        accuracy = accuracy_score(y_test, predictions, sample_weight=share) if len(share) else None

        # 5. Evaluate: each class's scores, the baseline, evaluation.txt and run.json.
        evaluation = evaluate(y_test, probabilities, names, groups, accuracy)
        record = runs.write(folder, evaluation, outcome, result, chosen.invocation)
        print(f"\n{evaluation}\n{runs.summary(record)}")

        # 6. Plot. Whatever is written into the folder is part of the run.
        save = partial(runs.save_plot, caption=record.caption)
        pictures = dataset.pictures(result.X, y_test)  # photographs are shown from their files
        save(plots.training_loss(outcome.history), folder / "training_loss.png")
        save(plots.confusion_matrix(evaluation), folder / "confusion_matrix.png")
        save(plots.roc_curves(evaluation), folder / "roc_curves.png")
        save(plots.predictions(evaluation, pictures), folder / "predictions.png")
        save(plots.mistakes(evaluation, pictures), folder / "mistakes.png")
        if (weights := pixel_weights(model, len(names))) is not None:
            save(plots.weights(weights, names), folder / "weights.png")
        if outcome.sweep:
            save(plots.sweep(outcome.sweep), folder / "sweep.png")
            save(plots.sweep_curves(outcome.sweep), folder / "sweep_curves.png")

    print(f"Model saved: {output / outcome.weights_file}")
    print(f"Plots and evaluation.txt: {output}")
    if chosen.show:
        show_run(output)


if __name__ == "__main__":
    main()
