"""From a grid of cells as people type them, in a text file or a sheet, to a typed table."""
