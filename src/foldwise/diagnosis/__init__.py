"""Why a model errs, and what to do next."""
