"""Pairs of pictures with and without a reflection, and scores on them."""
