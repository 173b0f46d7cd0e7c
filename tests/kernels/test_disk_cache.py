"""The kernel cache, tested on a plugin-like temporary package with one process per run."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from textsom.kernels.compilation import kernel
from textsom.kernels.source_digest import KERNEL_FREE_PACKAGES, TEXTSOM_ROOT

SOURCES = {
    "__init__.py": "",
    "constants.py": "OFFSET = 1\n",
    "callee.py": """
from textsom.kernels.compilation import kernel
from sample.constants import OFFSET
@kernel
def add_offset(x):
    return x + OFFSET
""",
    "nested/__init__.py": "",
    "nested/caller.py": """
from textsom.kernels.compilation import kernel
from textsom.kernels.scale import SCALE
from sample.callee import add_offset
@kernel
def transform(x):
    return SCALE * add_offset(x)
""",
}
SCRIPT = """
from sample.nested.caller import transform
print([transform(2), sum(transform.stats.cache_hits.values())])
"""
FILE_SIZE_LIMIT = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"


@dataclass
class Installation:
    """The package `sample` beside a copy of `textsom.kernels`, so that both can be edited."""

    root: Path
    stderr: str = ""

    def run_kernel(self, preamble="", **variables):
        """Return the kernel's result and its number of cache hits."""
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")
        }
        environment |= {"PYTHONPATH": str(self.root), "HOME": str(self.root / "home"), **variables}
        environment.pop("XDG_CACHE_HOME", None)
        process = subprocess.run(
            [sys.executable, "-B", "-c", preamble + SCRIPT],
            cwd=self.root,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stderr
        self.stderr = process.stderr
        return tuple(json.loads(process.stdout))

    def edit_source(self, name, old, new):
        """Replace text but keep the modification time, as reproducible builds do."""
        path = self.root / name
        status = path.stat()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def make_unwritable(self, name):
        """Put a regular file at `name`, which makes it unwritable for root too."""
        (self.root / name).touch()

    def list_entries(self):
        return sorted(path for path in self.root.rglob("kernels-*/*"))


@pytest.fixture
def installation(tmp_path):
    files = {f"sample/{name}": source for name, source in SOURCES.items()}
    files |= {"textsom/__init__.py": "", "textsom/kernels/scale.py": "SCALE = 10\n"}
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(TEXTSOM_ROOT / "kernels", tmp_path / "textsom/kernels", ignore=ignore)
    for name in ("errors.py", "progress.py"):
        shutil.copy(TEXTSOM_ROOT / name, tmp_path / "textsom")
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    return Installation(tmp_path)


def test_source_change_in_another_file_invalidates_and_deletes_entries(installation):
    assert installation.run_kernel() == (30, 0)
    assert installation.run_kernel() == (30, 1)
    for name, old, new, expected in [
        ("sample/callee.py", "x + OFFSET", "x - OFFSET", 10),
        ("sample/constants.py", "1", "5", -30),
        ("textsom/kernels/scale.py", "10", "20", -60),
    ]:
        installation.edit_source(name, old, new)
        assert installation.run_kernel() == (expected, 0)
        assert len(installation.list_entries()) == 2


def test_upgrade_during_a_run_does_not_store_old_code_under_the_new_digest(installation):
    upgrade = "import sample.nested.caller; open('sample/constants.py', 'w').write('OFFSET = 5')"
    assert installation.run_kernel(upgrade) == (30, 0)
    assert installation.run_kernel() == (70, 0)


def test_kernel_runs_uncached_without_a_writable_directory(installation):
    installation.make_unwritable("sample/__pycache__")
    installation.make_unwritable("home")
    assert installation.run_kernel() == (30, 0)
    assert installation.stderr.count("Set NUMBA_CACHE_DIR") == 1


def test_unwritable_package_falls_back_to_the_user_cache(installation):
    installation.make_unwritable("sample/__pycache__")
    assert [installation.run_kernel(), installation.run_kernel()] == [(30, 0), (30, 1)]
    assert installation.list_entries()[0].is_relative_to(installation.root / "home")


def test_numba_cache_dir_takes_precedence(installation):
    directory = installation.root / "custom"
    installation.run_kernel(NUMBA_CACHE_DIR=str(directory))
    assert [path.is_relative_to(directory) for path in installation.list_entries()] == [True, True]


def test_full_disk_leaves_no_partial_entry_and_read_only_cache_loads(installation):
    pytest.importorskip("resource")
    assert installation.run_kernel(FILE_SIZE_LIMIT) == (30, 0)
    assert "read-only or full" in installation.stderr
    assert installation.list_entries() == []
    installation.run_kernel()
    deny_writes = """if True:
        import os, sys
        def deny_write(event, arguments):
            if event == "os.mkdir" or (event == "open" and arguments[2] & os.O_ACCMODE):
                raise PermissionError(arguments[0])
        sys.addaudithook(deny_write)"""
    assert installation.run_kernel(deny_writes) == (30, 1)
    assert installation.stderr == ""


def test_truncated_entry_is_recompiled_and_replaced(installation):
    installation.run_kernel()
    for path in installation.list_entries():
        path.write_bytes(path.read_bytes()[:500])
    assert [installation.run_kernel(), installation.run_kernel()] == [(30, 0), (30, 1)]


def test_bounds_checking_does_not_load_unchecked_code(installation):
    installation.run_kernel()
    assert installation.run_kernel(NUMBA_BOUNDSCHECK="1") == (30, 0)


def test_set_valued_option_hits_the_cache_with_any_hash_seed(installation):
    decorator = "@kernel(fastmath={'reassoc', 'contract', 'nsz', 'arcp'})"
    installation.edit_source("sample/nested/caller.py", "@kernel", decorator)
    assert [installation.run_kernel(PYTHONHASHSEED=seed) for seed in "12"] == [(30, 0), (30, 1)]


def test_untested_numba_version_uses_the_cache(installation):
    preamble = "import numba; numba.version_info = numba.version_info._replace(short=(0, 999))"
    assert [installation.run_kernel(preamble) for _ in range(2)] == [(30, 0), (30, 1)]


def test_missing_private_numba_api_disables_the_cache(installation):
    preamble = "import numba.misc.appdirs; del numba.misc.appdirs.user_cache_dir"
    assert installation.run_kernel(preamble) == (30, 0)
    assert installation.stderr.count("does not support Numba") == 1
    assert installation.list_entries() == []


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="workers need a second core")
def test_miss_starts_a_worker_that_caches_the_next_stage_and_skips_outdated_entries(installation):
    entries = [
        ["indexing", "sample.callee:add_offset", ["int64"]],
        ["search", "sample.nested.caller:transform", ["int64"]],
        ["search", "sample.callee:removed", ["int64"]],
    ]
    signature_path = installation.root / "textsom/kernels/signatures.jsonl"
    signature_path.write_text("\n".join(map(json.dumps, entries)))
    wait_for_worker = """if True:
        import pathlib, time
        from sample.callee import add_offset
        add_offset(1)
        deadline = time.monotonic() + 300
        while not any(pathlib.Path().rglob("transform-*.nbc")) and time.monotonic() < deadline:
            time.sleep(0.1)"""
    assert installation.run_kernel(wait_for_worker) == (30, 1)


def test_kernel_without_a_source_file_runs_uncached():
    namespace = {"__name__": "interactive"}
    exec("def double(x): return 2 * x", namespace)
    assert kernel(namespace["double"])(4) == 8


def test_unhashed_packages_define_no_kernels():
    paths = [path for name in KERNEL_FREE_PACKAGES for path in (TEXTSOM_ROOT / name).rglob("*.py")]
    assert paths
    assert [path for path in paths if b"@kernel" in path.read_bytes()] == []


def test_only_the_disk_cache_and_the_compiler_import_private_numba_modules():
    pattern = re.compile(rb"^\s*(?:from|import) numba\.(?!extending)", re.MULTILINE)
    importers = [path for path in TEXTSOM_ROOT.rglob("*.py") if pattern.search(path.read_bytes())]
    names = [path.name for path in importers if path.parent.name != "compiler"]
    assert names == ["disk_cache.py"]
