"""Synthetic tiled walls with tiles lost, for training."""
