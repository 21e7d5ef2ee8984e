"""Every metric as a function of the truth and the predictions."""
