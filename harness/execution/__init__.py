"""Runs one job on a host, under limits and in the adapter's environment."""
