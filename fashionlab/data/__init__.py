"""From any source to checked rows, their classes, and which of them are one thing."""
