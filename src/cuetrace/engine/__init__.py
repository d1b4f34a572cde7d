"""Take the analyses through a run's checkpoints: saved, live, or on Ray."""
