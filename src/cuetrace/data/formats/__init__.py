"""One reader, and one faithful rewriter, per kind of file."""
