"""This package carries a wall's repeats, symmetries and bands through its wide holes.

``search`` finds where else the rim of a hole occurs, ``alignment`` bends each such copy, and ``fitting``
measures it. ``cut`` chooses a copy for every pixel, and ``composite`` blends them where they can be trusted.
``bands`` and ``guided`` add the copies that run along a line, or that a conservator asks for.
"""
