"""The Numba version whose private behaviour the fast paths of compiling and loading rely on."""

import numba

_TESTED_VERSION = (0, 68)


def is_tested_numba_version() -> bool:
    return bool(numba.version_info.short == _TESTED_VERSION)
