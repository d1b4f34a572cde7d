"""Find a dataset's files, open them within the limits, and write copies of them."""
