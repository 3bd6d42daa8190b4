"""A linear classifier for handwritten digits."""
