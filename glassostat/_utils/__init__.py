"""Validation, errors, messages, memory limits and parallelism."""
