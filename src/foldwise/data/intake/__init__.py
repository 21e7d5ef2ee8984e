"""The one way from a user's table to rows that models can be fitted to, for `select` and `fw.diagnosis` alike.

In order: `roles` says what each column is for, `rows` keeps the usable rows, and `side` learns the target and the
features from the training rows.
"""
