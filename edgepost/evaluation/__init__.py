"""Scores a model against a labelled data set."""
