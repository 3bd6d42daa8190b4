"""One pass over one search. Start at `Reconciler.reconcile`."""
