"""Inference of a draft specification from a survey file."""
