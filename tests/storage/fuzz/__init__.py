"""A seeded fuzzer of the loader and of R's wire format. Run ``python -m tests.storage.fuzz -h``."""
