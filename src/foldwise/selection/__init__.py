"""Pure rules over stored scores and predictions."""
