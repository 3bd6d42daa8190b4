"""What `submit` sends to a cluster: which files go, their archive, and the search that names them.

Nothing here talks to a cluster. `sources/cluster/submit.py` sends a `Shipment`.
"""
