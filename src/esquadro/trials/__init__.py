"""Designed trials: from the roles of columns to the analyses that the others provide."""
