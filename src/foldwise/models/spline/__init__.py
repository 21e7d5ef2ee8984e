"""The additive model."""
