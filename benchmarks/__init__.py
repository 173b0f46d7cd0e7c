"""Speed and quality beside other tools. Run `python -m benchmarks`."""

import os

# An installed plugin must not change what a default build measures.
os.environ["TEXTSOM_BUILTIN_ENCODER"] = "1"
