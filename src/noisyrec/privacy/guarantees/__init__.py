"""What each kind of privacy promises, and to whom."""
