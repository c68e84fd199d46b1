"""MetaKP by fine-tuning: BART and T5 with a goal prefix in the decoder."""
