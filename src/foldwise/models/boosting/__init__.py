"""Gradient-boosted trees, fitted by LightGBM."""
