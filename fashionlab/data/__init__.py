"""From any source to checked arrays and their class names."""
