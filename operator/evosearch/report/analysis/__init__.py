"""What a search's results say about its parameters. Start at `model`, which the others ask."""
