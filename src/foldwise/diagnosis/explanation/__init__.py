"""What a model leans on: the importance of the table's own columns, and their effects."""
