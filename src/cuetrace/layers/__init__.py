"""Layerwise probes and their controls. It is handed hidden states, and runs no model."""
