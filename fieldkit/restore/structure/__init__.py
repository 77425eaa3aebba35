"""This package carries a wall's repeats, symmetries and bands through its wide holes.

``search`` finds where else the rim of a hole occurs, ``alignment`` bends each such copy to fit, ``cut``
chooses a copy for every pixel, and ``composite`` blends them and decides how much of the hole they explain.
"""
