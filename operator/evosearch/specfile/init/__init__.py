"""A first spec for a script. Start at `first_spec`."""
