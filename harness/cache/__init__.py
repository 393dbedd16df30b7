"""Decides whether a finished job still holds: what it used, and whether any of that has changed."""
