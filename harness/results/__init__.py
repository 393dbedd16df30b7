"""A stored run, and the analyses, tables and report made of it."""
