"""One file, or one package, for each analysis. `analysis.py` has what they share."""
