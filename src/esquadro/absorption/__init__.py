"""Factors that are taken out of every column, and never written as dummies.

With D their dummies and W the weights, a column x has the effects α = (D'WD)⁻D'Wx, and what is
fitted is x − Dα. Columns are those of the moments, so the first is always the unused ones.
"""
