"""The linear model: by least squares, ordinary or generalised, or by instruments."""
