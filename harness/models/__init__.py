"""Fits one adapter on all labelled rows, saves it, and scores new rows with it."""
