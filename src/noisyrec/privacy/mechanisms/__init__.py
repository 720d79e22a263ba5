"""The mechanisms that add noise to a user's rows before any model sees them."""
