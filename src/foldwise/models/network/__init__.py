"""A small neural network. It errs unlike trees, and so adds most to their blend."""
