"""What people run today in place of edgepost, each written to be fair to its kind.

A peer is made from a Layout and thresholds, and maps one image's outputs to rows of
x1, y1, x2, y2, score, class. Those that take batches return a list of such.
"""
