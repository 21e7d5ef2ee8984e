"""What each verb can be asked. The command's help reads these, so none imports NumPy.

An option is one annotated field of a verb's class. Its flag, its help, its place in the Python signature and docstring,
its check and its entry in the run's record all follow from that field: see `declaration`.
"""
