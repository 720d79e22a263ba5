"""The heavy operations of training: in torch for any device, and compiled for the CPU."""
