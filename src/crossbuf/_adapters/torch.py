"""PyTorch's tensors, devices and streams."""

from functools import partial
from typing import Any

import numpy as np
import torch

from .. import _apis
from .._apis.cpu.context import HOST
from .._arrays.strided import Recogniser, Strided
from .._core.context import Context, Queue
from .._core.errors import Unsupported
from .._core.layout import as_dtype

_NAMES = (
    *("bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
_DTYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES if hasattr(torch, name)}
_DTYPES[torch.bfloat16] = np.dtype(np.uint16)
_REQUIRES_GRAD = "it requires grad; pass out.detach(), or a tensor that does not"


def device(spec: Any) -> tuple[Context, Queue] | None:
    """A `torch.device` stands for the stream that is current on it."""
    # ROCm's builds call their devices "cuda" too.
    api: _apis.StreamedName = "hip" if torch.version.hip else "cuda"
    if isinstance(spec, torch.cuda.Stream):
        return _apis.load(api).context_of_stream(spec, spec.device.index)
    if not isinstance(spec, torch.device):
        return None
    if spec.type == "cpu":
        return HOST, None
    if spec.type != "cuda":
        raise Unsupported(
            f"crossbuf cannot reach torch's {spec.type} device. `write` and `read(out=)` take its tensors, "
            'through the host; for a block, use "cpu".'
        )
    gpus = _apis.load(api)
    context = gpus.choose(None) if spec.index is None else gpus.numbered(spec.index)
    in_use = torch.cuda.is_initialized()
    return context, context.queue_for(torch.cuda.current_stream(context.ordinal) if in_use else 0)


def new_array(like: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    if not isinstance(like, torch.Tensor):
        return None
    if not isinstance(dtype, torch.dtype):
        wanted = as_dtype(dtype)
        if (dtype := getattr(torch, wanted.name, None)) not in _DTYPES:
            raise TypeError(f"torch has no tensors of {wanted}.")
    return torch.empty(shape, dtype=dtype, device=like.device)


def expire(tensor: Any) -> None:
    """Autograd may have saved a block's tensor, whose memory is about to change or go."""
    torch.autograd.graph.increment_version(tensor)


def describe(tensor: Any, stream: object) -> Strided | None:
    if not isinstance(tensor, torch.Tensor):
        return None
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError("A sparse or nested tensor has no strides. Make it dense first.")
    if tensor.dtype not in _DTYPES:
        raise TypeError(f"crossbuf cannot convert {tensor.dtype}. Cast the tensor to a standard dtype.")
    place = tensor.device
    if place.type not in ("cpu", "cuda"):
        return _describe_copy(tensor)
    dtype = _DTYPES[tensor.dtype]
    where = device(place)
    assert where is not None
    # These two give the tensor itself unless its sign or conjugation is still pending.
    values = tensor.resolve_conj().resolve_neg()
    strides = tuple([stride * dtype.itemsize for stride in values.stride()])
    described = Strided(
        where[0], None, values.data_ptr(), tuple(values.shape), strides, dtype, values, where[1]
    )
    if not described.offset and values.numel():
        raise TypeError(f"This {type(tensor).__name__} has no memory of its own.")
    storage = values.untyped_storage()
    if values.numel() and described.extent()[1] > storage.data_ptr() + storage.nbytes():
        raise ValueError(f"The tensor reaches past its storage, which has {storage.nbytes()} bytes.")
    described.ordered = True
    described.bfloat16 = tensor.dtype == torch.bfloat16
    described.on_written = partial(torch.autograd.graph.increment_version, tensor)
    if tensor.requires_grad:
        described.read_only = _REQUIRES_GRAD
    elif values is not tensor:
        described.read_only = "it is a negated or conjugated view"
    if values is tensor and not tensor.is_complex():
        described.recogniser = _recogniser
    return described


def _recogniser(tensor: Any, described: Strided) -> Recogniser | None:
    dtype, shape, strides, place = tensor.dtype, tensor.shape, tensor.stride(), tensor.device
    size, reach = tensor.element_size(), described.extent()[1] - described.offset
    needs_grad, on_host, ordinal = tensor.requires_grad, described.context.is_host, place.index
    # torch's own compiler uses this private function. The public one makes several Python calls.
    stream_of: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    if not (on_host or stream_of):
        return None
    stream = None if on_host else stream_of(ordinal)

    def address_of(other: Any) -> int | None:
        alike = (
            other.dtype is dtype
            and other.shape == shape
            and other.stride() == strides
            and other.requires_grad is needs_grad
            and not other.is_neg()
            and (other.is_cpu if on_host else other.device == place and stream_of(ordinal) == stream)
            and other.storage_offset() * size + reach <= other.untyped_storage().nbytes()
        )
        return other.data_ptr() if alike else None

    return Recogniser(address_of, torch.autograd.graph.increment_version)


def _describe_copy(tensor: Any) -> Strided:
    """For a tensor on a device that crossbuf has no API for, such as `mps` or `xpu`."""
    if tensor.is_meta:
        raise Unsupported("A tensor on torch's meta device has no values.")
    copy = tensor.detach().to("cpu", copy=True).resolve_conj().resolve_neg()
    described = describe(copy, None)
    assert described is not None
    described.recogniser = None
    described.copied_from = f"torch's {tensor.device.type} device"
    described.on_written = partial(_copy_back, tensor, copy)
    described.read_only = _REQUIRES_GRAD if tensor.requires_grad else None
    return described


def _copy_back(tensor: Any, copy: Any) -> None:
    # `read` fills a tensor that was made in inference mode, and torch allows that only in the same mode.
    with torch.inference_mode(tensor.is_inference()):
        tensor.copy_(copy)
