"""The entry point of the `textsom` command, which owns the process-wide `gc` settings."""

import gc
import sys

_LEAK_CHECKING_MODULES = ("triton",)
"""Extension modules that report objects which the final garbage collection did not free."""


def run() -> None:
    # Garbage collections during imports and at exit take a quarter of a short command's run time.
    # The high threshold avoids the former, and `gc.freeze` the latter.
    gc.set_threshold(200_000)
    from textsom.cli.app import main

    try:
        main()
    finally:
        if sys.modules.keys().isdisjoint(_LEAK_CHECKING_MODULES):
            gc.freeze()


if __name__ == "__main__":
    run()
