"""The families of models: how each is fitted, and its predictor as plain arrays."""
