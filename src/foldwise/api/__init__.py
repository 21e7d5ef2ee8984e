"""The verbs and their outcomes as Python users hold them. Each verb has a module, and imports only what it needs."""
