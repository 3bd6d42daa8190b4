"""Scores on the test split, and what a reader needs beside them."""
