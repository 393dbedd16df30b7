"""Puts analyses into words and text tables."""
