"""Populations, data generators and accuracy measures that tests and benchmarks share.

This is development code: it is not in the wheel, and it imports neither tests nor benchmarks.
"""
