"""Encoding, estimator and cut-off as one predictor, made of plain arrays."""
