"""Scoring: statistics for each instance, then aggregates, intervals and tests."""
