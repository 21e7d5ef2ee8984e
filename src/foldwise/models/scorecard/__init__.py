"""The scorecard: binned columns, a logistic regression on their weights of evidence, and whole points."""
