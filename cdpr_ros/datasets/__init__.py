"""Readers for data sets that have ground truth."""
