"""The results page and its figures, from stored runs alone."""
