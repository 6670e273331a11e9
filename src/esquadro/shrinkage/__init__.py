"""Biased estimators that remedy collinearity: ridge, and principal-component regression."""
