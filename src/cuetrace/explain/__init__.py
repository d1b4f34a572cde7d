"""Look inside the model: attribution, drift, layer probes and patching."""
