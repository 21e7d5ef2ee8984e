"""Readings of dates, levels and words that several families share. Each is learnt from the rows being fitted."""
