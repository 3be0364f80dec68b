"""Old rows: files and tables, checked against a problem and streamed into counts."""
