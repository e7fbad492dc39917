"""Sees through reflecting glass, after PolarFree (Yao et al.)."""
