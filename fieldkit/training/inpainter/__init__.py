"""Training the network that fills holes."""
