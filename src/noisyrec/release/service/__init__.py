"""The commands for a release that is in service: its lists, new items, and comparisons."""
