"""The operator as a process: its watches, its lease, its probes, and a task for each search."""
