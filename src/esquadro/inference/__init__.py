"""Standard errors, tests, intervals and criteria. NaN stands for what does not exist."""
