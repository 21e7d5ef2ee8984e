"""Model selection, evaluation and diagnosis on tables."""
