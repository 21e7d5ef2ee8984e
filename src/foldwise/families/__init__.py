"""Candidates: grids ordered by simplicity, and how to cross-validate them."""
