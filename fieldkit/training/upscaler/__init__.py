"""Training the stage-wise super-resolution network."""
