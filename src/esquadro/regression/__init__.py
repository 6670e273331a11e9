"""Moments to a fit: solving, rank, inference and prediction."""
