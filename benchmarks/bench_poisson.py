import numpy as np
ROWS, COLUMNS, ALPHAS, MIN_RATIO, FOLDS = 50_000, 100, 50, 1e-3, 10
def table() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = np.sqrt(0.7) * rng.normal(size=(ROWS, COLUMNS)) + np.sqrt(0.3) * rng.normal(size=(ROWS, 1))
    truth = rng.normal(scale=0.15, size=COLUMNS) * (np.arange(COLUMNS) < COLUMNS // 5)
    return X, rng.poisson(np.exp(X @ truth)).astype(float)
