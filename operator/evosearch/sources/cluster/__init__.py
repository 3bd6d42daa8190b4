"""A search on a cluster, reached with the user's own credentials."""
