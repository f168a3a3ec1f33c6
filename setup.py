"""Adds the optional extension to what pyproject.toml describes. If it does not compile, it is left out."""

import sysconfig
from runpy import run_path
from tempfile import TemporaryDirectory

from setuptools import Extension, setup

native = run_path("tools/native.py")
extension = Extension(
    "crossbuf._native",
    native["SOURCES"],
    include_dirs=native["INCLUDES"],
    extra_compile_args=native["FLAGS"],
    py_limited_api=True,
    optional=True,
)

# setuptools would otherwise build in `build/`, and pack whatever an earlier build had left there.
with TemporaryDirectory() as scratch:
    options = {"build": {"build_base": scratch}}
    # A free-threaded Python has no stable ABI.
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        setup(options=options)
    else:
        setup(ext_modules=[extension], options=options | {"bdist_wheel": {"py_limited_api": "cp311"}})
