"""One way to read a search, whether it lives in a run folder or on a cluster."""
