"""Arrays that no adapter knows: NumPy's, and those with DLPack, an array interface or a buffer."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from operator import methodcaller
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _apis
from .._apis.cpu.context import HOST
from .._arrays import dlpack
from .._arrays.strided import Recogniser, Strided
from .._core.cdata import new_integer
from .._core.context import Context
from .._core.errors import Unsupported
from .._core.hostmem import address_of
from .._core.layout import as_shape, c_strides

if TYPE_CHECKING:
    from .._apis.packages import Streamed

_FLAGGED = "it is read-only"
_MASKED = "A masked array has elements without a value. Fill them first."
# The entries of `__cuda_array_interface__` that say what an array is like, and not where it is.
_FORM_KEYS = ("shape", "strides", "typestr", "descr", "mask", "stream")
_HOST_DEVICES = (dlpack.CPU, dlpack.CUDA_HOST, dlpack.ROCM_HOST)
_GPU_APIS: dict[int, _apis.StreamedName] = {
    dlpack.CUDA: "cuda",
    dlpack.CUDA_MANAGED: "cuda",
    dlpack.ROCM: "hip",
}

Found = TypeVar("Found")


def _on_cuda_or_hip(find: Callable[["Streamed"], Found]) -> Found:
    """ROCm's libraries use CUDA's protocols too, which do not say whose pointer or stream they hold."""
    failures: list[Exception] = []
    try:
        for api in _apis.STREAMED:
            try:
                return find(_apis.load(api))
            except (Unsupported, ValueError) as error:
                failures.append(error)
        # A driver that is present has more to say than one that is not.
        raise min(failures, key=lambda error: isinstance(error, Unsupported))
    finally:
        # Their tracebacks lead back here, and the cycle would keep the user's array allocated.
        failures.clear()


def stream_device(stream: object) -> tuple[Context, int]:
    """Where both drivers are present a stream is CUDA's, since neither can be asked about the other's."""
    return _on_cuda_or_hip(lambda api: api.context_of_stream(stream))


def describe_numpy(array: NDArray[Any]) -> Strided:
    if array.__class__ is not np.ndarray and np.ma.is_masked(array):
        raise TypeError(_MASKED)
    described = Strided(HOST, None, address_of(array), array.shape, array.strides, array.dtype, array)
    described.read_only = None if array.flags.writeable else _FLAGGED
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        described.dtype, described.bfloat16 = np.dtype(np.uint16), True
    return described


def describe(array: Any, stream: object) -> Strided | None:
    on_cuda = hasattr(array, "__cuda_array_interface__")
    on_host = hasattr(array, "__array_interface__")
    if hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__"):
        try:
            return _from_dlpack(array, stream)
        except BufferError:
            # DLPack has no structured dtypes and no byte order.
            if not (on_cuda or on_host):
                raise
    if on_cuda:
        return _from_cuda_interface(array)
    if on_host:
        return _from_array_interface(array)
    try:
        return describe_numpy(np.asarray(memoryview(array)))
    except TypeError:
        return _from_array_interface(array) if hasattr(array, "__array__") else None


def _from_array_interface(array: Any) -> Strided:
    interface = getattr(array, "__array_interface__", None)
    if isinstance(interface, dict) and not isinstance(interface.get("data"), tuple | None):
        return _from_interface_to_buffer(interface)
    described = describe_numpy(np.asarray(array))
    if interface is None:
        described.read_only = "its __array__ may give a copy"
    return described


def _from_interface_to_buffer(interface: dict[str, Any]) -> Strided:
    """NumPy does not check the buffer's length. Pillow makes a new buffer each time that it is asked."""
    described = describe_numpy(np.asarray(SimpleNamespace(__array_interface__=interface)))
    held = np.frombuffer(interface["data"], np.uint8)
    low, high = described.extent()
    if low < high and not address_of(held) <= low < high <= address_of(held) + held.size:
        raise ValueError(f"The array's shape and strides reach past its buffer of {held.size} bytes.")
    return described


def _from_dlpack(array: Any, stream: object) -> Strided:
    kind, ordinal = array.__dlpack_device__()
    if kind in _HOST_DEVICES:
        context: Context = HOST
        queue = None
    elif kind in _GPU_APIS:
        context = gpu = _apis.load(_GPU_APIS[kind]).numbered(ordinal)
        queue = gpu.default_queue if stream is None else gpu.dlpack_stream(gpu.queue_for(stream))
    else:
        return describe_copy(array, f"DLPack device type {int(kind)}")
    imported = dlpack.consume(array, queue)
    described = Strided(context, None, *imported[:4], (imported.capsule, array), queue)
    described.bfloat16, described.read_only = imported.bfloat16, None if imported.writable else _FLAGGED
    return described


def describe_copy(array: Any, device: str) -> Strided:
    """For an array on a device that crossbuf has no API for: a host copy, assigned back if it is written."""
    copy = _copy_to_host(array, device)
    described = describe_numpy(copy)
    described.copied_from = device
    if hasattr(array, "__setitem__"):
        described.on_written = partial(array.__setitem__, ..., copy)
    else:
        described.read_only = f"it is on {device}, and has no item assignment"
    return described


def _copy_to_host(array: Any, device: str) -> NDArray[Any]:
    """Libraries refuse a protocol with errors of many kinds, so each protocol is tried."""
    ways: list[Callable[[Any], Any]] = [partial(np.from_dlpack, device="cpu"), memoryview]
    if hasattr(array, "__array__"):
        ways.append(np.asarray)
    refusals = []
    for way in ways:
        try:
            return np.array(way(array))
        except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
            refusals.append(str(error))
    raise Unsupported(
        f"crossbuf cannot reach {device}, and this {type(array).__name__} will not copy itself to the host "
        f"({'; '.join(refusals)}). Move it there with its own library, and pass that."
    )


def _from_cuda_interface(array: Any) -> Strided:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError(_MASKED)
    (address, read_only), shape = interface["data"], as_shape(interface["shape"])
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and interface.get("descr"):
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    strides = tuple(interface.get("strides") or c_strides(shape, dtype.itemsize))
    if len(strides) != len(shape):
        raise ValueError(f"The array's strides {strides} do not match its shape {shape}.")

    # Its extent tells which device it is on.
    described = Strided(HOST, None, address or 0, shape, strides, dtype, array)
    low, high = described.extent()
    find = methodcaller("context_of_pointer", address, low, high - 1)
    described.context = context = _on_cuda_or_hip(find if low < high else methodcaller("choose", None))
    described.queue = context.queue_for(interface.get("stream") or 0)
    described.read_only = _FLAGGED if read_only else None
    # A stream that is given as an object can be neither copied nor relied on to compare by its handle.
    if isinstance(interface.get("stream"), int | None):
        described.recogniser = partial(_cuda_recogniser, interface)
    return described


def _cuda_recogniser(interface: dict[str, Any], _: object, described: Strided) -> Recogniser:
    context: Any = described.context
    # The producer may change the lists in its interface in place.
    form = deepcopy([interface["data"][1], *map(interface.get, _FORM_KEYS)])
    low, high = described.extent()
    ends = low - described.offset, high - 1 - described.offset
    calls, wanted = context.calls, context.ordinal
    ask, attribute = calls.functions.PointerGetAttribute, calls.ordinal_attribute

    def address_of(other: Any) -> int | None:
        interface = other.__cuda_array_interface__
        address: int = interface["data"][0]
        ordinal = new_integer()
        if not address or [interface["data"][1], *map(interface.get, _FORM_KEYS)] != form:
            return None
        for end in ends:
            if ask(ordinal, attribute, address + end):
                calls.forget_error()
                return None
            if ordinal[0] != wanted:
                return None
        return address

    return Recogniser(address_of)
