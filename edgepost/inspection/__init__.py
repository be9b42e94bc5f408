"""Explains a model's outputs, and finds what is wrong with them."""
