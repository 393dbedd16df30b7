"""Datasets, and the splits made of them."""
