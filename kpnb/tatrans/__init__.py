"""TAtrans (Shen and Le, 2023) and its four baselines: keyphrases without goals, from scratch."""
