"""Building a MetaKP benchmark from documents with keyphrases."""
