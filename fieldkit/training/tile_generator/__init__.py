"""Training ProTilesGAN on the tiles of one wall."""
