"""One model fitted to each of many groups."""
