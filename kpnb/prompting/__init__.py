"""MetaKP's prompting method: a relevance judgement, samples and votes."""
