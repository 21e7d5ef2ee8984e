"""The search for segments of rows where a model errs more, or more to one side, than its predictions explain."""
