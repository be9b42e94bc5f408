"""Tests of a layout against its model's ranges and values, for `inspect` and `run`."""
