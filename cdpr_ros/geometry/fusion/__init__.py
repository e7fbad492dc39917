"""Combines views from known poses."""
