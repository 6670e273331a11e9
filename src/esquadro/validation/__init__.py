"""Cross-validation, written once: folds, their training sets, and the errors on those left out."""
