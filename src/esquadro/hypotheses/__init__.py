"""Tests of linear hypotheses: restrictions, terms, and one model against another."""
