"""Reasons to distrust a selection: in the table, in the split and in the search."""
