"""Runs jobs on threads, processes or a Dask cluster, and decides nothing."""
