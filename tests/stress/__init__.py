"""Runs that are too long, or too dependent on timing, for scripts/test."""
