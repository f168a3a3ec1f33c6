"""What crossbuf uses of d3d12.h and dxgi.h. Constants lack their `D3D12_` prefix."""

from typing import NamedTuple

STRUCTS = """
typedef struct { int Type; int Priority; int Flags; unsigned NodeMask; } D3D12_COMMAND_QUEUE_DESC;
typedef struct {
    int Type; int CPUPageProperty; int MemoryPoolPreference; unsigned CreationNodeMask, VisibleNodeMask;
} D3D12_HEAP_PROPERTIES;
typedef struct {
    uint64_t SizeInBytes; D3D12_HEAP_PROPERTIES Properties; uint64_t Alignment; int Flags;
} D3D12_HEAP_DESC;
typedef struct { unsigned Count, Quality; } DXGI_SAMPLE_DESC;
typedef struct {
    int Dimension; uint64_t Alignment, Width; unsigned Height; uint16_t DepthOrArraySize, MipLevels;
    int Format; DXGI_SAMPLE_DESC SampleDesc; int Layout; int Flags;
} D3D12_RESOURCE_DESC;
typedef struct { size_t Begin, End; } D3D12_RANGE;
typedef struct { uint64_t SizeInBytes, Alignment; } D3D12_RESOURCE_ALLOCATION_INFO;
typedef struct {
    uintptr_t pResource; unsigned Subresource; int StateBefore, StateAfter;
} D3D12_RESOURCE_TRANSITION_BARRIER;
typedef struct { int Type; int Flags; D3D12_RESOURCE_TRANSITION_BARRIER Transition; } D3D12_RESOURCE_BARRIER;
typedef struct { int Format; unsigned Width, Height, Depth, RowPitch; } D3D12_SUBRESOURCE_FOOTPRINT;
typedef struct { uint64_t Offset; D3D12_SUBRESOURCE_FOOTPRINT Footprint; } D3D12_PLACED_SUBRESOURCE_FOOTPRINT;
typedef struct {
    uintptr_t pResource; int Type; D3D12_PLACED_SUBRESOURCE_FOOTPRINT PlacedFootprint;
} D3D12_TEXTURE_COPY_LOCATION;
typedef struct { unsigned left, top, front, right, bottom, back; } D3D12_BOX;
typedef struct { int Format; int Support1, Support2; } D3D12_FEATURE_DATA_FORMAT_SUPPORT;
typedef struct {
    char16_t Description[128]; unsigned VendorId, DeviceId, SubSysId, Revision;
    size_t DedicatedVideoMemory, DedicatedSystemMemory, SharedSystemMemory;
    uint8_t AdapterLuid[8]; unsigned Flags;
} DXGI_ADAPTER_DESC1;
"""

FUNCTIONS = {
    "D3D12CreateDevice": "int(uintptr_t, int, void *, void *)",
    "CreateDXGIFactory1": "int(void *, void *)",
}


class Interface(NamedTuple):
    iid: str
    # Each method's slot, and its signature less `this`. A structure is returned through a pointer
    # that comes first, whatever its size.
    methods: dict[str, tuple[int, str]]


_UNKNOWN = {"QueryInterface": (0, "int(void *, void *)"), "Release": (2, "unsigned()")}
_CHILD = _UNKNOWN | {"GetDevice": (7, "int(void *, void *)")}
INTERFACES = {
    "IDXGIFactory1": Interface(
        "770aae78-f26f-4dba-a829-253c83d1b387", _UNKNOWN | {"EnumAdapters1": (12, "int(unsigned, void *)")}
    ),
    "IDXGIAdapter1": Interface(
        "29038f61-3839-4626-91fd-086879011a05", _UNKNOWN | {"GetDesc1": (10, "int(DXGI_ADAPTER_DESC1 *)")}
    ),
    "ID3D12Device": Interface(
        "189819f1-1db6-4b57-be54-1821339b85f7",
        _UNKNOWN
        | {
            "CreateCommandQueue": (8, "int(D3D12_COMMAND_QUEUE_DESC *, void *, void *)"),
            "CreateCommandAllocator": (9, "int(int, void *, void *)"),
            "CreateCommandList": (12, "int(unsigned, int, uintptr_t, uintptr_t, void *, void *)"),
            "CheckFeatureSupport": (13, "int(int, void *, unsigned)"),
            "GetResourceAllocationInfo": (
                25,
                "void *(D3D12_RESOURCE_ALLOCATION_INFO *, unsigned, unsigned, D3D12_RESOURCE_DESC *)",
            ),
            "CreateCommittedResource": (
                27,
                "int(D3D12_HEAP_PROPERTIES *, int, D3D12_RESOURCE_DESC *, int, uintptr_t, void *, void *)",
            ),
            "CreateHeap": (28, "int(D3D12_HEAP_DESC *, void *, void *)"),
            "CreatePlacedResource": (
                29,
                "int(uintptr_t, uint64_t, D3D12_RESOURCE_DESC *, int, uintptr_t, void *, void *)",
            ),
            "CreateSharedHandle": (31, "int(uintptr_t, uintptr_t, unsigned, uintptr_t, void *)"),
            "OpenSharedHandle": (32, "int(uintptr_t, void *, void *)"),
            "CreateFence": (36, "int(uint64_t, int, void *, void *)"),
            "GetDeviceRemovedReason": (37, "int()"),
            "GetAdapterLuid": (43, "void *(void *)"),
        },
    ),
    "ID3D12CommandQueue": Interface(
        "0ec870a6-5d7e-4c22-8cfc-5baae07616ed",
        _CHILD
        | {
            "ExecuteCommandLists": (10, "void(unsigned, uintptr_t *)"),
            "Signal": (14, "int(uintptr_t, uint64_t)"),
            "Wait": (15, "int(uintptr_t, uint64_t)"),
            "GetDesc": (18, "void *(D3D12_COMMAND_QUEUE_DESC *)"),
        },
    ),
    "ID3D12CommandAllocator": Interface("6102dee4-af59-4b09-b999-b44d73f09b24", _UNKNOWN),
    "ID3D12GraphicsCommandList": Interface(
        "5b160d0f-ac1b-4185-8ba8-b3ae42a5a455",
        _UNKNOWN
        | {
            "Close": (9, "int()"),
            "CopyBufferRegion": (15, "void(uintptr_t, uint64_t, uintptr_t, uint64_t, uint64_t)"),
            "CopyTextureRegion": (
                16,
                "void(D3D12_TEXTURE_COPY_LOCATION *, unsigned, unsigned, unsigned, "
                "D3D12_TEXTURE_COPY_LOCATION *, D3D12_BOX *)",
            ),
            "ResourceBarrier": (26, "void(unsigned, D3D12_RESOURCE_BARRIER *)"),
        },
    ),
    "ID3D12Resource": Interface(
        "696442be-a72e-4059-bc79-5b5c98040fad",
        _CHILD
        | {
            "Map": (8, "int(unsigned, D3D12_RANGE *, void *)"),
            "Unmap": (9, "void(unsigned, D3D12_RANGE *)"),
            "GetDesc": (10, "void *(D3D12_RESOURCE_DESC *)"),
            "GetHeapProperties": (14, "int(D3D12_HEAP_PROPERTIES *, int *)"),
        },
    ),
    "ID3D12Heap": Interface(
        "6b3b2502-6e51-45b3-90ee-9884265e8df3", _UNKNOWN | {"GetDesc": (8, "void *(D3D12_HEAP_DESC *)")}
    ),
    "ID3D12Fence": Interface(
        "0a753dcf-c4d8-4b91-adf6-be5a60d95a76",
        _UNKNOWN
        | {
            "GetCompletedValue": (8, "uint64_t()"),
            "SetEventOnCompletion": (9, "int(uint64_t, uintptr_t)"),
            "Signal": (10, "int(uint64_t)"),
        },
    ),
}

COMMAND_LIST_TYPE_DIRECT, COMMAND_LIST_TYPE_COMPUTE, COMMAND_LIST_TYPE_COPY = 0, 2, 3
CPU_PAGE_PROPERTY_WRITE_COMBINE, CPU_PAGE_PROPERTY_WRITE_BACK = 2, 3
DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT = 65536
FEATURE_FORMAT_SUPPORT = 3
FENCE_FLAG_SHARED = 1
FORMAT_SUPPORT1_RENDER_TARGET, FORMAT_SUPPORT1_TYPED_UNORDERED_ACCESS_VIEW = 0x4000, 0x2000000
HEAP_FLAG_SHARED, HEAP_FLAG_ALLOW_ONLY_BUFFERS, HEAP_FLAG_ALLOW_ONLY_NON_RT_DS_TEXTURES = 0x1, 0xC0, 0x44
HEAP_FLAG_SHARED_CROSS_ADAPTER, HEAP_FLAG_DENY_RT_DS_TEXTURES = 0x20, 0x40
HEAP_TYPE_DEFAULT, HEAP_TYPE_UPLOAD, HEAP_TYPE_READBACK, HEAP_TYPE_CUSTOM = 1, 2, 3, 4
MEMORY_POOL_L0 = 1
REQ_TEXTURE2D_U_OR_V_DIMENSION, REQ_TEXTURE3D_U_V_OR_W_DIMENSION = 16384, 2048
RESOURCE_BARRIER_TYPE_TRANSITION = 0
RESOURCE_DIMENSION_BUFFER, RESOURCE_DIMENSION_TEXTURE2D, RESOURCE_DIMENSION_TEXTURE3D = 1, 3, 4
RESOURCE_FLAG_ALLOW_RENDER_TARGET, RESOURCE_FLAG_ALLOW_DEPTH_STENCIL = 1, 2
RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS, RESOURCE_FLAG_ALLOW_CROSS_ADAPTER = 4, 0x10
RESOURCE_STATE_COMMON, RESOURCE_STATE_COPY_DEST, RESOURCE_STATE_COPY_SOURCE = 0, 0x400, 0x800
TEXTURE_COPY_TYPE_SUBRESOURCE_INDEX, TEXTURE_COPY_TYPE_PLACED_FOOTPRINT = 0, 1
TEXTURE_DATA_PITCH_ALIGNMENT = 256
TEXTURE_LAYOUT_ROW_MAJOR = 1

# These are spelled as in the headers.
D3D_FEATURE_LEVEL_11_0 = 0xB000
DXGI_ADAPTER_FLAG_SOFTWARE = 2
GENERIC_ALL = 0x10000000
HRESULTS = {
    0x80004001: "E_NOTIMPL",
    0x80004002: "E_NOINTERFACE",
    0x80004005: "E_FAIL",
    0x80070005: "E_ACCESSDENIED",
    0x80070006: "E_HANDLE",
    0x8007000E: "E_OUTOFMEMORY",
    0x80070057: "E_INVALIDARG",
    0x887A0001: "DXGI_ERROR_INVALID_CALL",
    0x887A0002: "DXGI_ERROR_NOT_FOUND",
    0x887A0004: "DXGI_ERROR_UNSUPPORTED",
    0x887A0005: "DXGI_ERROR_DEVICE_REMOVED",
    0x887A0006: "DXGI_ERROR_DEVICE_HUNG",
    0x887A0007: "DXGI_ERROR_DEVICE_RESET",
    0x887A0020: "DXGI_ERROR_DRIVER_INTERNAL_ERROR",
}
