"""The commands of `python -m fashionlab`. They read results folders and never train."""
