"""Models that are an equation alone, with no least-squares fit behind them: lasso and PLS."""
