"""Presentation of results: table exports, plots, the HTML report and the explorer."""
