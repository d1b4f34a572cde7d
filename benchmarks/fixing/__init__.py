"""What `fix` wins back, judged with no code of cuetrace's. See docs/fixing.md."""
