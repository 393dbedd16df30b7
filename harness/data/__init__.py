"""Datasets, and the splits made of them."""

from harness.data.download import Archive, Unavailable

__all__ = ["Archive", "Unavailable"]
