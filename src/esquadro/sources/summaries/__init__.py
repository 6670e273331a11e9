"""Totals, means and the like among a table's rows, which leave it only once they add up."""
