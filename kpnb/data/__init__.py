"""Named datasets and users' files."""
