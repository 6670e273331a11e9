"""Multicollinearity: how strong it is, where it lies, what it harms, and what to do."""
