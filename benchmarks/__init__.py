"""foldwise beside its peers, in one run, with equal answers."""
