"""The stored form of a result, which is a file in Python and a raw vector in R."""
