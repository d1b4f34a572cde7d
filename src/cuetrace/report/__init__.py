"""A summary as terminal text, HTML and figures."""
