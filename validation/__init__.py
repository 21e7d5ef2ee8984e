"""Seeded simulations with a known truth, which hold our statistical claims to account."""
