"""From cross-products to a solution: as fast as will keep the digits."""
