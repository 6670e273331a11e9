"""Text to terms; terms and a schema to design columns and one row mask."""
