"""The kinds of file that hold a table, and where in each the table lies."""
