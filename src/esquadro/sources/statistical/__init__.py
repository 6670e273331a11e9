"""SAS, Stata and SPSS files."""
