"""Rows to cross-products that merge.

Their columns are always: ones, `Design.dense` (which ends with the target), then the cells.
"""
