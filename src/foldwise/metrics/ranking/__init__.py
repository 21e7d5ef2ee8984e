"""Rows in the order of their scores, and all that is read from that order."""
