"""Spend the rows of a run's earlier checkpoints only where they could change the result."""
