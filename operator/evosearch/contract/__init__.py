"""The trainer contract: what a trainer is told, and how its output becomes readings."""
