"""From a picture to a row of numbers: its 784 pixels, or a pretrained network's features."""
