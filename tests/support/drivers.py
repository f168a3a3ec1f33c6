"""Loads the stand-ins, which must happen before any driver is used."""

import atexit
import ctypes.util
import os
import shutil
import tempfile
from pathlib import Path

from tests.standins import cuda, opencl, vulkan

# Kernels that a stand-in compiled must not reach the user's cache, or the next run.
os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="crossbuf-tests-")
atexit.register(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True)
os.environ["POCL_CACHE_DIR"] = str(Path(__file__).parents[2] / "build" / "cache" / "pocl")

# `make hardware` sets this, and then no stand-in is compiled or loaded.
OWN_DRIVERS = "TEST_DEVICES" in os.environ
# On a machine with NVIDIA's driver the suite runs on that.
CUDA_STANDIN = None if OWN_DRIVERS or ctypes.util.find_library("cuda") else cuda.load()
OPENCL_STANDIN = None if OWN_DRIVERS else opencl.load()
VULKAN_STANDIN = None if OWN_DRIVERS else vulkan.load()
