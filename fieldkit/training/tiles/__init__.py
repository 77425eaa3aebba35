"""Training the detector of tiles and empty beds."""
