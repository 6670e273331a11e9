"""The page in the browser. It holds the choices, and this holds the files and the results."""
