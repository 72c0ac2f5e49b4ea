"""Lesson 2: train a classifier on Fashion-MNIST, test it, and save what it learned.

    python train_multiclass.py          softmax regression, with the settings below
    python train_multiclass.py --help   other models, validation and sweeps

Softmax regression is one linear layer. It gives each of the ten classes a score: a weighted sum of
the 784 pixels, plus a bias. Training nudges those weights until the right class scores highest.
Change any line, and run it again: docs/change-it-yourself.md has ideas.
"""

from functools import partial

from fashionlab import cli

with cli.starting(__name__, cli.training_flags):  # so that --help need not wait for these imports
    import torch
    from torch import Tensor, nn

    import data_prep
    from fashionlab import evaluate, experiments, networks, plots, runs
    from fashionlab.cli.choices import read_choices
    from fashionlab.cli.showing import show_run
    from fashionlab.experiments import Data, OnEpoch, progress
    from fashionlab.recipes import Recipe, confidence_in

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
    # Adam sizes each weight's step from its recent gradients. Fused is the same sums, done at once.
    optimizer=partial(torch.optim.Adam, fused=True),
    seed=SEED,
    batch_size=BATCH_SIZE,
    lr=LEARNING_RATE,
    weight_decay=WEIGHT_DECAY,
    epochs=EPOCHS,
)


def train(recipe: Recipe, data: Data, on_epoch: OnEpoch) -> nn.Module:
    """The one training loop, for every model. Only other recipes need the lines marked *."""
    X, y = data
    torch.manual_seed(recipe.seed)
    model = recipe.network(X)  # the class above, with random first weights
    optimizer = recipe.optimizer(model.parameters(), lr=recipe.lr, weight_decay=recipe.weight_decay)
    confidence = torch.zeros(len(X), device=X.device)  # * how well each image is known so far

    for epoch in range(recipe.epochs):
        model.train()
        order = recipe.order(confidence)  # the row numbers, shuffled anew
        batches = order.split(recipe.batch_size)
        epoch_scores = []

        for step, rows in enumerate(progress(batches)):
            # A DataLoader would fetch these same rows one by one. This takes them all at once.
            X_batch, y_batch = X.index_select(0, rows), y.index_select(0, rows)
            if recipe.augment:  # * vary the images at random
                X_batch = recipe.augment(X_batch)
            recipe.set_rate(optimizer, epoch + step / len(batches))  # * shorten the steps

            optimizer.zero_grad()  # gradients add up, so clear the last batch's
            with recipe.precision():  # * compute with fewer digits
                scores = model(X_batch)  # (64, 784) pixels in, (64, 10) scores out
                loss = recipe.loss(scores, y_batch)  # one number: how wrong were they?
            loss.backward()  # for each weight, which way lowers the loss?
            optimizer.step()  # move it a little that way

            # No loss.item() here: reading a number from a GPU waits for it to finish.
            epoch_scores.append(scores.detach())

        scores = torch.cat(epoch_scores).float()
        confidence[order] = confidence_in(y[order], scores)  # * the CNNs skip what they know
        # This prints the epoch's loss, validates if asked to, and may call a stop.
        if on_epoch(model, optimizer, order, scores):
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
    chosen = read_choices(default=TUTORIAL)

    # 1. Load. The import does it, so it waits until --data has been read.
    data_prep.forget()  # in a notebook, the last run's arrays are still there
    from data_prep import CLASS_NAMES, DATASET, X_test, X_train, y_test, y_train

    print(DATASET, chosen, sep="\n")
    output = runs.choose_folder(chosen.output, DATASET)

    # 2. Train. All the images fit on the device, so they go there once and stay.
    X = torch.as_tensor(X_train, dtype=torch.float32, device=chosen.device)
    y = torch.tensor(y_train.to_numpy(), device=chosen.device)
    outcome = experiments.run(train, chosen.recipes, (X, y), classes=len(CLASS_NAMES))
    model = outcome.model

    with runs.draft(output, model) as folder:  # takes the last run's place only once it is whole
        # 3. Save the weights, from the CPU so that they load on any machine.
        torch.save(model.cpu().state_dict(), folder / outcome.weights_file)

        # 4. Test. Softmax turns scores into probabilities, and the highest is the prediction.
        scores = test(model, torch.tensor(X_test, dtype=torch.float32), chosen.device)
        adjusted = outcome.calibration(scores)  # * for recipes whose loss distorts the scores
        probabilities = adjusted.softmax(dim=1).numpy()
        predictions = probabilities.argmax(axis=1)
        accuracy = (predictions == y_test).mean()

        # 5. Evaluate: each class's scores, the baseline, evaluation.txt and run.json.
        evaluation = evaluate(y_test, probabilities, CLASS_NAMES)
        record = runs.write(folder, evaluation, DATASET, outcome, X_test, scores)
        low, high = evaluation.interval
        print(f"\n{evaluation}")
        print(f"Test accuracy: {accuracy:.2%}, 95% interval {low:.2%} to {high:.2%}")
        print(runs.summary(record))

        # 6. Plot. Whatever is written into the folder is part of the run.
        save = partial(runs.save_plot, caption=record.caption)
        pictures = DATASET.pictures(X_test, y_test)  # photographs are shown from their files
        save(plots.training_loss(outcome.history), folder / "training_loss.png")
        save(plots.confusion_matrix(evaluation), folder / "confusion_matrix.png")
        save(plots.roc_curves(evaluation), folder / "roc_curves.png")
        save(plots.predictions(evaluation, pictures), folder / "predictions.png")
        save(plots.mistakes(evaluation, pictures), folder / "mistakes.png")
        if (weights := networks.pixel_weights(model)) is not None:
            save(plots.weights(weights, CLASS_NAMES), folder / "weights.png")
        if outcome.sweep:
            save(plots.sweep(outcome.sweep), folder / "sweep.png")

    print(f"Model saved: {output / outcome.weights_file}")
    print(f"Plots and evaluation.txt: {output}")
    if chosen.show:
        show_run(output)


if __name__ == "__main__":
    main()
