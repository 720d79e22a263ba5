"""What is known about the items: their file, their features and their popularity."""
