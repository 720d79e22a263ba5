"""What a study may ask for, and the check of what it does ask for."""
