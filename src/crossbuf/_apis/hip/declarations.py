"""What crossbuf uses of HIP's headers, for each major version. Members named `unused…` are padding."""

_OUT, _ID = "uintptr_t *", "uintptr_t"
_COPY = f"{_ID}, {_ID}, size_t"

_SIGNATURES = {
    "RuntimeGetVersion": "int(int *)",
    "GetErrorName": "char *(int)",
    "GetLastError": "int(void)",
    "GetDeviceCount": "int(int *)",
    "GetDevice": "int(int *)",
    "SetDevice": "int(int)",
    "DeviceGetAttribute": "int(int *, int, int)",
    "DeviceGetPCIBusId": "int(char *, int, int)",
    "DeviceGetUuid": "int(void *, int)",
    "DeviceSynchronize": "int(void)",
    "StreamCreateWithFlags": f"int({_OUT}, unsigned)",
    "StreamGetDevice": f"int({_ID}, int *)",
    "StreamIsCapturing": f"int({_ID}, void *)",
    "ThreadExchangeStreamCaptureMode": "int(void *)",
    "StreamQuery": f"int({_ID})",
    "StreamSynchronize": f"int({_ID})",
    "StreamWaitEvent": f"int({_ID}, {_ID}, unsigned)",
    "EventCreateWithFlags": f"int({_OUT}, unsigned)",
    "EventRecord": f"int({_ID}, {_ID})",
    "EventQuery": f"int({_ID})",
    "Malloc": f"int({_OUT}, size_t)",
    "Free": f"int({_ID})",
    "HostMalloc": f"int({_OUT}, size_t, unsigned)",
    "HostFree": f"int({_ID})",
    "HostRegister": f"int({_ID}, size_t, unsigned)",
    "HostUnregister": f"int({_ID})",
    "HostGetDevicePointer": f"int({_OUT}, {_ID}, unsigned)",
    "PointerGetAttribute": f"int(void *, int, {_ID})",
    "Array3DCreate": f"int({_OUT}, void *)",
    "MemGetAddressRange": f"int({_OUT}, size_t *, {_ID})",
    "Array3DGetDescriptor": f"int(void *, {_ID})",
    "ArrayDestroy": f"int({_ID})",
    "MemsetD8Async": f"int({_ID}, unsigned char, size_t, {_ID})",
    "MemcpyAsync": f"int({_COPY}, int, {_ID})",
    "DrvMemcpy3DAsync": f"int(void *, {_ID})",
    "ModuleLoadData": f"int({_OUT}, void *)",
    "ModuleGetFunction": f"int({_OUT}, {_ID}, char *)",
    "ModuleLaunchKernel": f"int({_ID}, {'unsigned, ' * 7}{_ID}, {_ID}, {_ID})",
    "GLGetDevices": "int(unsigned *, int *, unsigned, int)",
    "GraphicsGLRegisterBuffer": f"int({_OUT}, unsigned, unsigned)",
    "GraphicsGLRegisterImage": f"int({_OUT}, unsigned, unsigned, unsigned)",
    "GraphicsUnregisterResource": f"int({_ID})",
    "GraphicsMapResources": f"int(int, {_ID}, {_ID})",
    "GraphicsUnmapResources": f"int(int, {_ID}, {_ID})",
    "GraphicsResourceGetMappedPointer": f"int({_OUT}, size_t *, {_ID})",
    "GraphicsSubResourceGetMappedArray": f"int({_OUT}, {_ID}, unsigned, unsigned)",
    "ImportExternalMemory": f"int({_OUT}, void *)",
    "DestroyExternalMemory": f"int({_ID})",
    "ExternalMemoryGetMappedBuffer": f"int({_OUT}, {_ID}, void *)",
    "MipmappedArrayGetLevel": f"int({_OUT}, {_ID}, unsigned)",
    "MipmappedArrayDestroy": f"int({_ID})",
    "ImportExternalSemaphore": f"int({_OUT}, void *)",
    "DestroyExternalSemaphore": f"int({_ID})",
    "WaitExternalSemaphoresAsync": f"int({_OUT}, void *, unsigned, {_ID})",
    "SignalExternalSemaphoresAsync": f"int({_OUT}, void *, unsigned, {_ID})",
}
# Declared from 6.0, but on Linux exported only by later releases of 7.
IMPORT_IMAGE = "ExternalMemoryGetMappedMipmappedArray"

COMPILER_SIGNATURES = {
    "Version": "int(int *, int *)",
    "GetErrorString": "char *(int)",
    "CreateProgram": f"int({_OUT}, char *, char *, int, char **, char **)",
    "CompileProgram": f"int({_ID}, int, char **)",
    "GetProgramLogSize": f"int({_ID}, size_t *)",
    "GetProgramLog": f"int({_ID}, char *)",
    "GetCodeSize": f"int({_ID}, size_t *)",
    "GetCode": f"int({_ID}, char *)",
    "DestroyProgram": f"int({_OUT})",
}

# Under the headers' own names.
hipDeviceAttributeCanMapHostMemory, hipDeviceAttributeIntegrated = 3, 16
hipStreamNonBlocking = 1
hipEventDisableTiming = 2
hipMemcpyDefault = 4
hipExternalMemoryDedicated = 1
hipGLDeviceListAll = 1
hipChannelFormatKindSigned, hipChannelFormatKindUnsigned, hipChannelFormatKindFloat = 0, 1, 2
HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9


def properties_call(major: int) -> str:
    return "GetDeviceProperties" if major == 5 else "GetDevicePropertiesR0600"


def signatures(major: int) -> dict[str, str]:
    images = {} if major == 5 else {IMPORT_IMAGE: f"int({_OUT}, {_ID}, void *)"}
    return _SIGNATURES | images | {properties_call(major): "int(void *, int)"}


def memory_types(major: int) -> dict[str, int]:
    return dict(zip(("Host", "Device", "Array"), (0, 1, 2) if major == 5 else (1, 2, 10), strict=True))


_PROPERTIES_5 = """
typedef struct {
    char name[256]; size_t totalGlobalMem; char unused[132]; char gcnArchName[256]; char unused_end[140];
} hipDeviceProp_t;
"""
_PROPERTIES_AND_IMAGES_6 = """
typedef struct {
    char name[256]; char unused_uuid[16]; char luid[8]; unsigned luidDeviceNodeMask; size_t totalGlobalMem;
    char unused[864]; char gcnArchName[256]; char unused_end[56];
} hipDeviceProp_t;
typedef struct {
    uint64_t offset; struct { int x, y, z, w, f; } formatDesc; struct { size_t width, height, depth; } extent;
    unsigned flags, numLevels;
} hipExternalMemoryMipmappedArrayDesc;
"""


def structures(major: int) -> str:
    old = major == 5
    extent, reserved = ("unsigned", "") if old else ("size_t", "unsigned reserved[16];")
    handle = "int type; union { int fd; struct { uintptr_t handle, name; } win32; } handle;"
    ends = "".join(
        f"{extent} {end}XInBytes, {end}Y, {end}Z, {end}LOD; int {end}MemoryType;"
        f"uintptr_t {end}Host, {end}Device, {end}Array; {extent} {end}Pitch, {end}Height;"
        for end in ("src", "dst")
    )
    operation = (
        f"struct {{ struct {{ uint64_t value; }} fence; char unused[{56 if old else 64}]; }} params;"
        "unsigned flags, reserved[16];"
    )
    return f"""
    typedef struct {{ {ends} {extent} WidthInBytes, Height, Depth; }} HIP_MEMCPY3D;
    typedef struct {{
        size_t Width, Height, Depth; int Format; unsigned NumChannels, Flags;
    }} HIP_ARRAY3D_DESCRIPTOR;
    typedef struct {{ {handle} uint64_t size; unsigned flags; {reserved} }} hipExternalMemoryHandleDesc;
    typedef struct {{ uint64_t offset, size; unsigned flags; {reserved} }} hipExternalMemoryBufferDesc;
    typedef struct {{ {handle} unsigned flags; {reserved} }} hipExternalSemaphoreHandleDesc;
    typedef struct {{ {operation} }} hipExternalSemaphoreSignalParams;
    typedef struct {{ {operation} }} hipExternalSemaphoreWaitParams;
    {_PROPERTIES_5 if old else _PROPERTIES_AND_IMAGES_6}
    """
