"""A new last layer, for a transformer or for an estimator that ends in a linear step."""
