"""From any source to checked rows, their classes, and their groups of copies."""
