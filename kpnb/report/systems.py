"""The `cpu` plan's runs, as the report names them."""

from kpnb.report.shelf import System

DEFAULT = System("flan-t5-default")
BART, KEYPHRASE_ONLY = System("bart-multi-task"), System("bart-short-keyphrase-only")
RELEVANCE_ONLY, NO_GOAL = System("bart-short-relevance-only"), System("bart-short-no-goal")
VOTED, ZERO_SHOT, JUDGE = (
    System("smollm2-prompting", variant)
    for variant in ("self_consistency", "zero_shot", "relevance_only")
)
PEERS = [System(name, "whole") for name in ("keybert", "yake", "tfidf")]
METAKP_DATA = ("kpbiomed", "duc2001")

SET, SEQ, TRANSFORMER = System("tatrans-set"), System("tatrans-seq"), System("transformer")
NO_TITLE, NO_CODES = System("tatrans-seq-no-title"), System("tatrans-seq-no-codes")
RECURRENT = [System(name) for name in ("copyrnn", "catseq", "catseqtg")]
TRAINED = [*RECURRENT, TRANSFORMER, SET, SEQ, NO_TITLE, NO_CODES]
PLAIN_PEERS = [System(f"{name}-acm-cr", "whole") for name in ("tfidf", "yake")]
ENGLISH_DATA = ("acm_cr", "kp20k_sample", "inspec", "krapivin", "nus", "semeval")
CHINESE_SET, CHINESE_TRANSFORMER = System("chinese-tatrans-set"), System("chinese-transformer")
CHINESE_DATA = ("cnki_mixed", "csl")

BENCHMARK, SENSITIVITY, MONKEYPOX = "smollm2-benchmark", "smollm2-sensitivity", "monkeypox"
SPEED, QUICKSTART = "speed", "quickstart"
