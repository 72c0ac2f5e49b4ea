"""What the dataset is made of: ten classes of 28x28 grey pictures."""

# A label is a position in this list, so the order is part of every saved model.
CLASS_NAMES = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
CLASSES = len(CLASS_NAMES)
SIDE = 28
PIXELS = SIDE * SIDE
