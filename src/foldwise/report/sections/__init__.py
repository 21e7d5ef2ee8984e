"""The body of each kind of page: its questions, their answers, and the evidence."""
