"""Lesson 2: train a classifier on Fashion-MNIST, test it, and save what it learned.

    python train_multiclass.py          softmax regression, with the settings below
    python train_multiclass.py --help   other models, validation and sweeps

Softmax regression is one linear layer. It gives each of the ten classes a score: a weighted sum of
the 784 pixels, plus a bias. Training nudges those weights until the right class scores highest.
"""

from functools import partial

import torch
from torch import nn

from fashionlab import experiments, models, plan, tables
from fashionlab.console import command
from fashionlab.experiments import Data, OnEpoch
from fashionlab.recipes import Recipe, shuffled
from fashionlab.results import Results

SEED = 42  # the same seed gives the same first weights and the same batches
BATCH_SIZE = 64  # images looked at for each update of the weights
LEARNING_RATE = 0.0005  # how far an update moves them
WEIGHT_DECAY = 0.0001  # a slight pull toward zero, so that no single pixel counts for too much
EPOCHS = 40  # passes over the training images

TUTORIAL = Recipe(
    name="tutorial",
    model="softmax",  # nn.Linear(784, 10), built in fashionlab/models.py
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
    threads=1,  # a step this small is done before a second core could help
)


def train(recipe: Recipe, data: Data, on_epoch: OnEpoch) -> nn.Module:
    """The one training loop, for every model."""
    X, y = data
    torch.manual_seed(recipe.seed)
    model = recipe.network().to(X.device)
    optimizer = recipe.optimizer(model.parameters(), lr=recipe.lr, weight_decay=recipe.weight_decay)
    scheduler = recipe.scheduler(optimizer, len(X))

    for _ in range(recipe.epochs):
        model.train()
        order = shuffled(len(X)).to(X.device)  # the row numbers, in a new order every epoch
        epoch_scores = []

        for rows in order.split(recipe.batch_size):
            # A DataLoader would fetch these same rows one by one. This takes them all at once.
            X_batch, y_batch = X.index_select(0, rows), y.index_select(0, rows)
            if recipe.augment:
                X_batch = recipe.augment(X_batch)

            optimizer.zero_grad()  # gradients add up, so clear the last batch's
            scores = model(X_batch)  # (64, 784) pixels in, (64, 10) scores out
            loss = recipe.loss(scores, y_batch)  # one number: how wrong were they?
            loss.backward()  # for each weight, which way lowers the loss?
            optimizer.step()  # move it a little that way

            if scheduler:
                scheduler.step()
            # No loss.item() here: reading a number from a GPU waits for it to finish.
            epoch_scores.append(scores.detach())

        # The epoch's loss is taken over all its scores, so the smaller last batch is not
        # overweighted. on_epoch prints it, validates if asked to, and may call a stop.
        if on_epoch(model, torch.cat(epoch_scores), y[order]):
            break
    return model


@command
def main() -> None:
    chosen = plan.from_command_line(default=TUTORIAL)

    # This import is what loads the data, so it waits until the flags have been read.
    from data_prep import DATASET, X_test, X_train, y_train

    print(DATASET)
    print(f"Model: {models.MODELS[chosen.recipes[0].model].title}")
    print(f"Device: {chosen.device}")

    with Results(chosen.output, DATASET) as results:
        # 1. Train. All the images fit on the device, so they go there once and stay.
        X = torch.from_numpy(X_train).to(chosen.device)
        y = torch.tensor(y_train.to_numpy(), device=chosen.device)
        outcome = experiments.run(train, chosen.recipes, (X, y))

        # 2. Save the weights, before anything else has a chance to go wrong.
        results.save_weights(outcome)

        # 3. Test. This is the model's first sight of these images, and every choice is made.
        scores = models.score(outcome.model, torch.from_numpy(X_test))

        # 4. Evaluate and plot. The highest score is the prediction; softmax gives probabilities.
        run = results.evaluate_and_plot(outcome, scores)
        print(f"\n{tables.summary(run)}")

        # 5. Only now do the new results replace the last run's.
        results.publish(chosen.show)


if __name__ == "__main__":
    main()
