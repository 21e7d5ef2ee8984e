"""Least squares, ridge, the lasso and the elastic net, and what other families that are linear in a design share."""
