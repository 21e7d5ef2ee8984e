"""The public functions of `fw.diagnosis`, for any scikit-learn estimator."""
