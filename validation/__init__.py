"""The manual's statistical claims, checked on scenarios that are drawn at random.

This is development code: it is not in the wheel. `python -m validation --help` lists its options.
"""
