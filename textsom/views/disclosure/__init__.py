"""Disclosure control for what a study publishes: its report and its plots."""
