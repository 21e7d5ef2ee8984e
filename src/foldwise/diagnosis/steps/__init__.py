"""What to do next: changes that foldwise tries on the same folds, and advice that only a person can follow."""
