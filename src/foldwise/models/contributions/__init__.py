"""Shapley values of the features, for each row that a model predicts."""
