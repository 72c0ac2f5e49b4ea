"""Measurements behind the figures in docs/. None of this is installed."""
