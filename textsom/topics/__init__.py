"""The document map, and the clustering of its nodes into topics."""
