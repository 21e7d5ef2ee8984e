"""Extremely randomised trees, fitted by scikit-learn."""
