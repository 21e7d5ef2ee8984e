"""Users' own scikit-learn estimators."""
