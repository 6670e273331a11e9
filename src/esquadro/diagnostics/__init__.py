"""Checks of the assumptions, influential rows, and pictures of the residuals."""
