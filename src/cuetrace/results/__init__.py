"""What audits, scans, comparisons and fixes conclude, and the folder that keeps it."""
