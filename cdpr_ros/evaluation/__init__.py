"""Metrics and reports that compare a model with ground truth."""
