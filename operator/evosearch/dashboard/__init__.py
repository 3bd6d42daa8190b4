"""A live page of searches.

The server renders each view as HTML and plotly figures, from the report's own templates and charts. The
browser asks for its view every second, and changes only what differs. Reading and drawing happen in the
background, so a view answers at once with what is known, however long the search or slow its source.
"""
