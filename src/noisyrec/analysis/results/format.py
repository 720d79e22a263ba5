"""The version of a study's files. New tables and columns leave it as it is."""

FORMAT_VERSION = 1
