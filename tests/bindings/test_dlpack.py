"""The DLPack structures and constants agree with the header that torch ships."""

from importlib.metadata import distribution

from crossbuf._arrays import dlpack

from .headers import refuted

HEADERS = [distribution("torch").locate_file("torch/include/ATen/dlpack.h")]
STRUCTURES = {"DLTensor": dlpack._Tensor, "DLManagedTensorVersioned": dlpack._Versioned}
# Where the header's name for a field is not ours.
MEMBERS = {
    **{name: f"device.{name}" for name in ("device_type", "device_id")},
    **{name: f"dtype.{name}" for name in ("code", "bits", "lanes")},
    **{name: f"version.{name}" for name in ("major", "minor")},
    "manager": "manager_ctx",
    "tensor": "dl_tensor",
}
KINDS = {"i": "kDLInt", "u": "kDLUInt", "f": "kDLFloat", "c": "kDLComplex", "b": "kDLBool"}
CONSTANTS = {
    "kDLCPU": dlpack.CPU,
    "kDLCUDA": dlpack.CUDA,
    "kDLCUDAHost": dlpack.CUDA_HOST,
    "kDLCUDAManaged": dlpack.CUDA_MANAGED,
    "kDLROCM": dlpack.ROCM,
    "kDLROCMHost": dlpack.ROCM_HOST,
    "kDLBfloat": dlpack._BFLOAT,
    "DLPACK_FLAG_BITMASK_READ_ONLY": dlpack._READ_ONLY,
    "DLPACK_FLAG_BITMASK_IS_COPIED": dlpack._COPIED,
}


def field_claim(structure, member, field):
    place = f"offsetof({structure}, {member}) == {field.offset}"
    return f"{place} && sizeof({structure}().{member}) == {field.size}"


def test_all_match_the_header_but_a_planted_mistake():
    claims = {name: f"{name} == {value}" for name, value in CONSTANTS.items()}
    for (code, bits), dtype in dlpack._DTYPES.items():
        if code != dlpack._BFLOAT:
            claims[code, bits] = f"{KINDS[dtype.kind]} == {code}"
    for structure, ours in STRUCTURES.items():
        for name, _ in ours._fields_:
            claims[structure, name] = field_claim(structure, MEMBERS.get(name, name), getattr(ours, name))
    claims["planted"] = field_claim("DLTensor", "shape", dlpack._Tensor.strides)
    assert refuted(HEADERS, claims) == {"planted"}
