"""Learning and validation curves, and bias and variance: what fits the chosen model again."""
