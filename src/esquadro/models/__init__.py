"""What every kind of model shares: the request for it, what it supports, and prediction."""
