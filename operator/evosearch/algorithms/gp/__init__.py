"""GP-UCB. Start at `gp_ucb`."""
