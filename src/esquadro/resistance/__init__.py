"""MM regression, which a minority of bad rows cannot carry away."""
