"""Probes on each layer's hidden states."""
