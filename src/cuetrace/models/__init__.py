"""Find, load and run models. The only place that runs a model to measure it."""
