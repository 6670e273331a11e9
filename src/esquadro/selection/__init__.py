"""Choosing terms, from the cross-products alone."""
