"""These are the files of the review page: its markup, its style, and an ES module for each job."""
