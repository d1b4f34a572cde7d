"""Read inside a torch model: attributions, hidden states and patching."""
