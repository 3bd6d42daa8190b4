"""The ways in which a script takes its settings, each read from source by one module."""
