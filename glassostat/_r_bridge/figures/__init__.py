"""Network figures as lists of shapes, which R draws without further computation.

Coordinates and widths are in points, from the lower left corner of R's figure region.
"""
