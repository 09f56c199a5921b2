"""The workspace's files, and the SQLite index that is rebuilt from them."""
