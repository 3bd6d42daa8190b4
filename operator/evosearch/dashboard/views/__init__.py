"""A module for each kind of page. Each turns a visit into HTML."""
