"""Supervised text classification: features, a linear SVM, calibration and evaluation."""
