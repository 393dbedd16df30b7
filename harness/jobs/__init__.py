"""Plans jobs, runs them under limits and keeps their results."""
