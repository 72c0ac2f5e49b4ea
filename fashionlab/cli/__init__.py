"""The terminal: flags, the one place where an error becomes an exit, and the commands."""

from fashionlab.cli.console import command
from fashionlab.cli.flags import Parser, data_flags, run_flags

__all__ = ["Parser", "command", "data_flags", "run_flags"]
