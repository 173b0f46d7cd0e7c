"""Run all speed benchmarks, or all quality benchmarks, each in a separate process.

python -m benchmarks [--quality] [--bertopic]
"""

import argparse
import os
import subprocess
import sys

from benchmarks.common import get_data_directory

SPEED = [
    "build_speed",
    "directory_size",
    "search_speed",
    "first_run",
    "tssom",
    "tssom --million",
    "threads",
    "kohonen",
]
SPEED += ["scale", "surveys speed profile", "finnish", "explorer", "growth"]
QUALITY = ["topics", "preprocessing", "retrieval", "analysis", "words", "finnish", "surveys", "huh"]
QUALITY += ["passages"]
QUALITY += ["classifiers", "codes", "topic_tree", "term_weights"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--quality", action="store_true", help="measure quality, not speed")
    parser.add_argument("--bertopic", action="store_true", help="time BERTopic too, which is slow")
    options = parser.parse_args()
    get_data_directory()
    # OPENBLAS_CORETYPE can select a slower BLAS kernel, which would penalize the peers.
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    failed = []
    for name in QUALITY if options.quality else SPEED:
        flags = ["--bertopic"] if options.bertopic and name == "build_speed" else []
        command = [sys.executable, "-m", *f"benchmarks.{name}".split(), *flags]
        if subprocess.run(command, env=environment).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed benchmarks: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
