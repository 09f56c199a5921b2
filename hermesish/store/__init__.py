"""Plain files, which are the truth, and the SQLite cache over them."""
