"""Reads a user's table file into a typed DataFrame."""
