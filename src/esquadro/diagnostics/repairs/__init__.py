"""Ways to explain a failed assumption, each tried on the sample, with the advice that it gives."""
