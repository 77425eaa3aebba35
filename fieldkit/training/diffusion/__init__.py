"""Stable Diffusion inpainting, and adapting it to a mural. It lives here because it needs torch."""
