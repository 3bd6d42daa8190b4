"""Mistakes that are told in a line, without a traceback."""


class UserError(Exception):
    """The message names what was given, and what is wrong with it."""
