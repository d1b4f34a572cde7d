"""Arrays to numbers: accuracy, drift, stabilization and intervals."""
