from torch import nn


def Small(num_classes):
    layers = nn.Conv2d(1, 2, 7, stride=7), nn.Flatten(), nn.Linear(32, num_classes)
    return nn.Sequential(*layers, nn.Softmax(dim=1))
