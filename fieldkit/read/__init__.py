"""Stage 1: photos, positions, clouds and orthophotos, as they come off the card."""

from fieldkit.read.proj_data import drop_foreign_proj_data

drop_foreign_proj_data()  # here, so that it also serves callers from Python and the workers of a cluster
