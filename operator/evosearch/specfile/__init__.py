"""Specs as files: reading them as kubectl does, overriding fields, and writing a first one for a script."""
