"""Run an audit, of saved checkpoints or live, here or on Ray."""
