"""Nominate cues, test them by editing inputs, and grade them."""
