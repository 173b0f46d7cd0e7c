"""The inverted index: immutable segments, scoring kernels, query parsing and the Whoosh codec."""
