"""What forests and boosted trees share: their inputs, and their form as plain arrays."""
