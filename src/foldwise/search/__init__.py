"""Cross-validates the candidates, races and blends them, applies the rule, and estimates the headline."""
