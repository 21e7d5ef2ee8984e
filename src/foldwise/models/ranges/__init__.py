"""Prediction intervals: a model of the size of errors, and conformal bounds on the errors so scaled."""
