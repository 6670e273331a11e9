"""Excel and OpenDocument workbooks as grids of cells."""
