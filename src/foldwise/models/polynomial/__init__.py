"""Polynomials in the numeric columns."""
