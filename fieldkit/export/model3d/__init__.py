"""This package makes ``model.glb``: the surfaces as textured meshes, and the defects as objects on them."""
