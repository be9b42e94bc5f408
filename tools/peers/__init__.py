"""What people run today in place of edgepost, each written to be fair to its kind.

A peer is made from a Layout and thresholds, and maps one frame's outputs to rows of
x1, y1, x2, y2, score, class. All but Ultralytics read YOLOv5's NCHW int8 heads.
"""
