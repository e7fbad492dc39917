"""Reflection removal, based on PolarFree (Yao et al.)."""
