"""The resumable training loop that the trained methods share."""
