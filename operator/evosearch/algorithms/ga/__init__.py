"""The genetic algorithm. Start at `genetic_algorithm`."""
