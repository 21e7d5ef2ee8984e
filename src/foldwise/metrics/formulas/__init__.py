"""Each metric's formula and traits."""
