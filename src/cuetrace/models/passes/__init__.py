"""Run batches through a torch model quickly, with the plain pass's results."""
