"""Passes over the fitted rows, for the questions that cross-products cannot answer."""
