"""This package holds the tools that help a person to review a survey. None of them knows of the page."""
