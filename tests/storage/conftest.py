# The generator imports private modules of release 0.3.0, so doctest collection must not import it.
collect_ignore = ["format_3/generate.py"]
