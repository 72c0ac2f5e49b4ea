"""A results folder: its record, its text, writing it whole, and loading its model."""

from fashionlab.runs.drafts import choose_folder, draft
from fashionlab.runs.reporting import summary
from fashionlab.runs.saving import save_plot, write

__all__ = ["choose_folder", "draft", "save_plot", "summary", "write"]
