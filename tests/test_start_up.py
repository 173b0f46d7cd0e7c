"""Commands import only what they use, because imports dominate a short command's time."""

import subprocess
import sys

from textsom import Collection

LIST_MODULES_SCRIPT = """if True:
    import sys
    from textsom.cli.app import main
    try:
        main(sys.argv[1:])
    except SystemExit as stop:
        assert not stop.code
    print(*sys.modules)
"""


def list_imported_modules(*arguments):
    output = subprocess.check_output(
        [sys.executable, "-c", LIST_MODULES_SCRIPT, *arguments], text=True
    )
    return set(output.splitlines()[-1].split())


def test_help_imports_no_heavy_library():
    assert not list_imported_modules("--help") & {
        "numba",
        "polars",
        "scipy",
        "matplotlib",
        "fastapi",
    }


def test_search_imports_no_dataframe_or_plot_library(tmp_path):
    Collection.build(["printer offline", "printer jam", "reset password"], tmp_path / "c")
    modules = list_imported_modules("search", tmp_path / "c", "printer")
    assert not modules & {
        "polars",
        "sklearn",
        "matplotlib",
        "fastapi",
        "typer",
        "pydantic",
        "scipy.sparse",
    }


def test_search_without_options_equals_the_parsed_command(tmp_path, cli):
    Collection.build(["printer offline", "printer jam", "reset password"], tmp_path / "c")
    arguments = "search", tmp_path / "c", "printer", "jam"
    assert cli(*arguments) == cli(*arguments, "-k", 10)
    assert "printer jam" in cli(*arguments).out
    assert "There is no directory" in cli("search", tmp_path / "missing", "jam", status=None).err
