"""Synthetic data with ground truth: rendered scenes, simulated sensors and reflections."""
