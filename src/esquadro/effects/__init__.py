"""What a model says of one variable, averaged over the rest: means, slopes and curves."""
