"""A run's folder, and the tables made of it."""
