"""Counting events in dated posts, with any model that gives a relevance."""
