"""The optimizer and the augmentation that the CNN recipes add."""

import copy

import torch
from torch import nn

from fashionlab import models
from fashionlab.muon import Muon, orthogonalise
from fashionlab.training.augment import Augment


def test_orthogonalise_is_close_to_the_svds_answer():
    matrix = torch.randn(32, 144, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix) - left @ right, ord=2) < 0.35


def test_a_step_is_torchs_muon_in_the_hidden_layer_and_adam_elsewhere():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(8, 48), nn.Linear(48, 16), nn.Linear(16, 3))
    theirs, start = copy.deepcopy(ours), copy.deepcopy(ours.state_dict())
    hidden = theirs[1].weight
    optimizers = [
        Muon(ours.parameters(), lr=0.1, weight_decay=0.5),
        torch.optim.Muon([hidden], 0.1, weight_decay=0.5, momentum=0.9, ns_steps=4),
        torch.optim.Adam([each for each in theirs.parameters() if each is not hidden], 0.01),
    ]
    for _ in range(3):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for name, expected in theirs.state_dict().items():
        error = (ours.state_dict()[name] - expected).norm() / (expected - start[name]).norm()
        assert error < (0.05 if name == "1.weight" else 1e-4)  # theirs works in bfloat16


def test_mirrors_and_shifts_only_move_pixels_and_roughening_stays_in_range():
    torch.manual_seed(0)
    image = torch.zeros(28, 28)
    image[10, 5] = 1
    batch = image.repeat(400, 1, 1, 1)
    moved = Augment(shift=1, distort=0)(batch).view(-1, 28, 28)
    places = {(row, column) for _, row, column in moved.nonzero().tolist()}
    assert places == {(r, c) for r in (9, 10, 11) for c in (4, 5, 6, 21, 22, 23)}
    assert moved.sum() == 400
    distort = Augment(shift=0, distort=1)(torch.rand(50, 1, 28, 28))
    assert 0 <= distort.min() < distort.max() <= 1
    assert batch[:, 0, 10, 5].all()


def test_the_cnn_gives_a_mirror_image_the_same_scores():
    network, images = models.MODELS["cnn"].build(), torch.rand(4, 28, 28)
    straight, mirrored = (models.score(network, x.flatten(1)) for x in (images, images.flip(2)))
    torch.testing.assert_close(straight, mirrored)


def test_the_long_cnn_averages_the_same_weights_over_shifted_pictures():
    six, two = (models.MODELS[key].build() for key in ("six-way-wide-cnn", "wide-cnn"))
    two.load_state_dict(six.state_dict())
    images = torch.zeros(4, 28, 28)
    images[:, 1:-1, 1:-1] = torch.rand(4, 26, 26)  # a black border, so that rolling is shifting
    views = [images.roll((step, step), dims=(1, 2)).flatten(1) for step in (-1, 0, 0, 1)]
    expected = torch.stack([models.score(two, view) for view in views]).mean(dim=0)
    torch.testing.assert_close(models.score(six, images.flatten(1)), expected)
    torch.testing.assert_close(six.train()(views[1]), two.train()(views[1]))
