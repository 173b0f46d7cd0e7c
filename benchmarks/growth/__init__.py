"""CPU time and peak memory of every public operation, at input sizes N and 10N."""
