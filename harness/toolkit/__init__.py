"""Preprocessing, validation and tuning for adapters."""
