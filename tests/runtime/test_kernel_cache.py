"""The kernels kept on disk never change an answer, and never stop a program."""

import importlib
import sys

import numba
import pytest

from posteriori.runtime import kernel_cache

HELPER = """
from posteriori.runtime.jit import inlined
SHIFT = {shift}

@inlined
def scaled(x):
    return {factor} * x
"""
KERNEL = """
from posteriori.runtime.jit import kernel
from toy.helper import SHIFT, scaled

@kernel
def run(x):
    return scaled(x) + SHIFT
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a version of a small package, and import its kernel afresh, as a new process would."""
    package = tmp_path / "toy"
    package.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(kernel_cache, "cache_folders", lambda: [tmp_path / "first", tmp_path / "second"])

    def forget():
        for name in ("toy", "toy.helper", "toy.main"):
            sys.modules.pop(name, None)
        kernel_cache._file_digest.cache_clear()
        importlib.invalidate_caches()

    def install(factor=2, shift=0):
        (package / "helper.py").write_text(HELPER.format(factor=factor, shift=shift))
        (package / "main.py").write_text(KERNEL)
        forget()
        return importlib.import_module("toy.main").run

    yield install
    forget()


def compiles(kernel):
    return sum(kernel.stats.cache_misses.values())


def test_a_kernel_is_compiled_once_for_each_signature(install):
    assert (install()(3), install()(0.5)) == (6, 1.0)
    for value in (4, 0.25):
        kernel = install()
        assert (kernel(value), compiles(kernel)) == (2 * value, 0)


def test_an_upgrade_of_a_helper_or_a_constant_is_noticed(install):
    assert install()(3) == 6
    assert install(factor=5)(3) == 15
    assert install(factor=5, shift=1)(3) == 16


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + data[100:]]
)
def test_a_damaged_file_is_replaced(install, tmp_path, damage):
    install()(3)
    (path,) = (tmp_path / "first").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert install()(3) == 6
    mended = install()
    assert (mended(3), compiles(mended)) == (6, 0)


def test_a_folder_that_takes_no_files_is_passed_over(install, tmp_path):
    (tmp_path / "first").touch()
    assert install()(3) == 6
    kept = install()
    assert (kept(3), compiles(kept)) == (6, 0)


def test_a_full_disk_costs_only_the_compilation(install, tmp_path):
    resource = pytest.importorskip("resource")
    kernel, before = install(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        result = kernel(3)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert result == 6
    assert not [*(tmp_path / "first").iterdir(), *(tmp_path / "second").iterdir()]


def test_numbas_setting_chooses_the_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel_cache.cache_folders() == [tmp_path / "posteriori"]
