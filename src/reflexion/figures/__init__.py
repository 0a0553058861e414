"""Confidence intervals, and the pieces that plots are drawn from."""
