"""This package trains the network that maps tilework and its gaps."""
