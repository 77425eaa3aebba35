"""This package reads what people did to the defects in the GeoPackage, and keeps it from run to run."""

from fieldkit.review.folder import read_results

open_survey = read_results

__all__ = ["open_survey", "read_results"]
