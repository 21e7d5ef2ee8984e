"""The search for segments of rows where a model does worse."""
