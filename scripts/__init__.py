"""Writers of the files that are made from the code, and committed."""
