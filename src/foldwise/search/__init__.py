"""Races the candidates, blends them and applies the rule."""
