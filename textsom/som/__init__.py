"""Self-organising maps on NumPy arrays, independent of text processing and file I/O."""
