"""What every layer shares: tasks, losses, options, results, findings, words, errors and threads."""
