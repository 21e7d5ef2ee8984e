"""Runs on disk, and the other files that we write."""
