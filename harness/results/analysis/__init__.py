"""Standings, summaries and comparisons, as pure functions of stored runs."""
