"""Times edgepost on this machine."""
