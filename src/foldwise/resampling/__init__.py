"""Runs candidates on folds, here or on a cluster, and decides nothing."""
