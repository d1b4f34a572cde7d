"""Label cells and label maps, and matching a file's labels to a model's."""
