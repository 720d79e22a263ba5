"""Opening each format of file as a table of text."""
