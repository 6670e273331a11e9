"""Text files as grids of cells, read in chunks that Polars parses."""
