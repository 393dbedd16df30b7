"""Turns options into a plan of jobs, schedules them and writes the run."""
