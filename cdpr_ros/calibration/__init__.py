"""Calibration of a sensor, a lens and a depth camera beside it."""
