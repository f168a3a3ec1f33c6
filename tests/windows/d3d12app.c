/* A small Direct3D 12 application that knows nothing of crossbuf. It leaks what its jobs make until
 * app_finish, and `inside/d3d12.py` calls it. */
#define INITGUID
#include <d3d12.h>
#include <string.h>

#define CALL(object, method, ...) (object)->lpVtbl->method(object, ##__VA_ARGS__)
#define MAKE(type, object, method, ...) \
    ({ type *made = NULL; CALL(object, method, __VA_ARGS__, &IID_##type, (void **)&made); made; })

static IUnknown *leftovers[4096];
static int leftover_count;

static void *until_finish(void *object) { return leftovers[leftover_count++] = object; }

static ID3D12Device *device_of(ID3D12CommandQueue *queue) {
    ID3D12Device *device;
    CALL(queue, GetDevice, &IID_ID3D12Device, (void **)&device);
    CALL(device, Release);
    return device;
}

ID3D12Device *app_device(PFN_D3D12_CREATE_DEVICE create) {
    ID3D12Device *device = NULL;
    create(NULL, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device, (void **)&device);
    return device;
}

void *app_queue(ID3D12Device *device, int type) {
    return MAKE(ID3D12CommandQueue, device, CreateCommandQueue, &(D3D12_COMMAND_QUEUE_DESC){.Type = type});
}

ULONG app_release(IUnknown *object) { return CALL(object, Release); }
ULONG app_references(IUnknown *object) { return CALL(object, AddRef), CALL(object, Release); }

/* A buffer if `format` is 0. A depth above 1 makes a 3D texture. */
static D3D12_RESOURCE_DESC describe(int format, UINT width, UINT height, UINT depth, int flags) {
    return (D3D12_RESOURCE_DESC){
        .Dimension = !format ? D3D12_RESOURCE_DIMENSION_BUFFER
                     : depth > 1 ? D3D12_RESOURCE_DIMENSION_TEXTURE3D : D3D12_RESOURCE_DIMENSION_TEXTURE2D,
        .Width = width, .Height = height, .DepthOrArraySize = depth, .MipLevels = 1, .Format = format,
        .SampleDesc = {1, 0}, .Layout = format ? 0 : D3D12_TEXTURE_LAYOUT_ROW_MAJOR, .Flags = flags};
}

ID3D12Resource *app_create(ID3D12Device *device, int heap, BOOL shared, int format, UINT width, UINT height,
                           UINT depth, int flags) {
    D3D12_RESOURCE_DESC desc = describe(format, width, height, depth, flags);
    D3D12_RESOURCE_STATES state = heap == D3D12_HEAP_TYPE_UPLOAD ? D3D12_RESOURCE_STATE_GENERIC_READ
                                  : heap == D3D12_HEAP_TYPE_READBACK ? D3D12_RESOURCE_STATE_COPY_DEST : 0;
    return MAKE(ID3D12Resource, device, CreateCommittedResource, &(D3D12_HEAP_PROPERTIES){.Type = heap},
                shared ? D3D12_HEAP_FLAG_SHARED : 0, &desc, state, NULL);
}

void *app_heap(ID3D12Device *device, UINT64 size, int flags) {
    D3D12_HEAP_DESC desc = {size, {D3D12_HEAP_TYPE_DEFAULT}, 0, D3D12_HEAP_FLAG_SHARED | flags};
    return MAKE(ID3D12Heap, device, CreateHeap, &desc);
}

void *app_place(ID3D12Device *device, ID3D12Heap *heap, UINT64 offset, int format, UINT width, UINT height, int flags) {
    D3D12_RESOURCE_DESC desc = describe(format, width, height, 1, flags);
    return MAKE(ID3D12Resource, device, CreatePlacedResource, heap, offset, &desc, D3D12_RESOURCE_STATE_COMMON, NULL);
}

void *app_fence(ID3D12Device *device, BOOL shared) {
    return MAKE(ID3D12Fence, device, CreateFence, 0, shared ? D3D12_FENCE_FLAG_SHARED : 0);
}
HRESULT app_host_signal(ID3D12Fence *fence, UINT64 value) { return CALL(fence, Signal, value); }
HRESULT app_signal(ID3D12CommandQueue *queue, ID3D12Fence *fence, UINT64 value) { return CALL(queue, Signal, fence, value); }
HRESULT app_wait(ID3D12CommandQueue *queue, ID3D12Fence *fence, UINT64 value) { return CALL(queue, Wait, fence, value); }

HANDLE app_export(ID3D12Device *device, ID3D12DeviceChild *object) {
    HANDLE handle = NULL;
    CALL(device, CreateSharedHandle, object, NULL, GENERIC_ALL, NULL, &handle);
    return handle;
}

static void transition(ID3D12GraphicsCommandList *list, ID3D12Resource *resource, int before, int after) {
    CALL(list, ResourceBarrier, 1, &(D3D12_RESOURCE_BARRIER){.Transition = {resource, 0, before, after}});
}

static void delay(ID3D12Device *device, ID3D12GraphicsCommandList *list, int copies) {
    enum { SIZE = 1 << 20 };
    ID3D12Resource *ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = until_finish(app_create(device, D3D12_HEAP_TYPE_DEFAULT, FALSE, 0, SIZE, 1, 1, 0));
    while (copies--) CALL(list, CopyBufferRegion, ends[0], 0, ends[1], 0, SIZE);
}

/* Queues a copy of `size` packed bytes in from `data` or, if that is null, out. The result is where
 * they will be, in `*count` rows that are `*pitch` apart. */
char *app_copy(ID3D12CommandQueue *queue, ID3D12Resource *resource, const char *data, UINT size, int slowness,
               UINT *count, UINT *pitch) {
    ID3D12Device *device = device_of(queue);
    D3D12_RESOURCE_DESC desc;
    D3D12_COMMAND_QUEUE_DESC kind;
    CALL(resource, GetDesc, &desc);
    CALL(queue, GetDesc, &kind);
    UINT rows = *count = desc.Height * desc.DepthOrArraySize, row = size / rows;
    *pitch = (row + 255) / 256 * 256;
    ID3D12Resource *host = until_finish(
        app_create(device, data ? D3D12_HEAP_TYPE_UPLOAD : D3D12_HEAP_TYPE_READBACK, FALSE, 0, *pitch * rows, 1, 1, 0));
    char *mapped;
    CALL(host, Map, 0, NULL, (void **)&mapped);
    for (UINT y = 0; data && y < rows; y++) memcpy(mapped + y * *pitch, data + y * row, row);

    void *allocator = MAKE(ID3D12CommandAllocator, device, CreateCommandAllocator, kind.Type);
    ID3D12GraphicsCommandList *list =
        until_finish(MAKE(ID3D12GraphicsCommandList, device, CreateCommandList, 0, kind.Type, allocator, NULL));
    until_finish(allocator);
    if (slowness) delay(device, list, slowness);
    int state = data ? D3D12_RESOURCE_STATE_COPY_DEST : D3D12_RESOURCE_STATE_COPY_SOURCE;
    transition(list, resource, D3D12_RESOURCE_STATE_COMMON, state);
    if (desc.Format) {
        D3D12_TEXTURE_COPY_LOCATION texture = {resource}, linear = {host, D3D12_TEXTURE_COPY_TYPE_PLACED_FOOTPRINT};
        linear.PlacedFootprint.Footprint =
            (D3D12_SUBRESOURCE_FOOTPRINT){desc.Format, desc.Width, desc.Height, desc.DepthOrArraySize, *pitch};
        CALL(list, CopyTextureRegion, data ? &texture : &linear, 0, 0, 0, data ? &linear : &texture, NULL);
    } else {
        CALL(list, CopyBufferRegion, data ? resource : host, 0, data ? host : resource, 0, size);
    }
    transition(list, resource, state, D3D12_RESOURCE_STATE_COMMON);
    CALL(list, Close);
    CALL(queue, ExecuteCommandLists, 1, (ID3D12CommandList **)&list);
    return mapped;
}

BOOL app_idle(ID3D12CommandQueue *queue) {
    ID3D12Fence *fence = until_finish(app_fence(device_of(queue), FALSE));
    static HANDLE event;
    event = event ? event : CreateEventA(NULL, FALSE, FALSE, NULL);
    CALL(queue, Signal, fence, 1);
    CALL(fence, SetEventOnCompletion, 1, event);
    return WaitForSingleObject(event, 20000) == WAIT_OBJECT_0;
}

/* Every queue must be idle. */
void app_finish(void) {
    for (int i = 0; i < leftover_count; i++) CALL(leftovers[i], Release);
    leftover_count = 0;
}
