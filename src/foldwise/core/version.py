"""The release, and the format of the results and runs that it writes."""

VERSION = "0.2.0"
FORMAT = 1
