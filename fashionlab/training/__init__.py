"""What the script's loop is handed: a recipe, its network, batches, and a log."""
