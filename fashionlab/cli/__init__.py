"""The terminal: flags, the one place where an error becomes an exit, and the commands."""

from fashionlab.cli.console import command, starting
from fashionlab.cli.flags import data_flags, training_flags

__all__ = ["command", "data_flags", "starting", "training_flags"]
