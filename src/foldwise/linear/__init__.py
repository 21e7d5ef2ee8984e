"""Penalised linear models, and their cross-validated paths."""
