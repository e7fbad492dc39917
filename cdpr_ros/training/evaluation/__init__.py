"""Scores a model against ground truth."""
