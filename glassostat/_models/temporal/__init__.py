"""The vector autoregression of one series or of many subjects, and its networks."""
