"""This package lays out the drawing sheets once, for the report, the workbook and the DXF files alike."""
