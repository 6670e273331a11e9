"""From a fit to a whole report, and several models side by side."""
