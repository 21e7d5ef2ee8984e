"""Each verb from start to end."""
