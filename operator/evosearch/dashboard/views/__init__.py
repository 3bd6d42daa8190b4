"""A module for each kind of page. Each turns a request into HTML."""
