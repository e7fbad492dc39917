"""Reads data sets that have ground truth."""
