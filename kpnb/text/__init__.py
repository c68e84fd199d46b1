"""Text as models read it, and the way back to the characters that the user wrote."""
