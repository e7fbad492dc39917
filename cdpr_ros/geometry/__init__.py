"""Rectification, metric anchors, confidence and clouds."""
