"""Ask a model that is behind a server."""
