"""Tiled and carved walls: their lattice, their lost tiles, and likely tiles to put back."""
