"""Models that add up one effect for each column, on a sparse design: for many levels, dates and free text."""
