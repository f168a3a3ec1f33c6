/* Direct3D 12 and DXGI: one adapter, and only the commands that copy. */
#define INITGUID
#include <d3d12.h>
#include <dxgi.h>
#include <wchar.h>

#include "gpu.h"

/* Every interface is one of these, so one function can serve several vtables. */
typedef struct Object {
    const void *vtable;
    const GUID *iid;
    int references, pending, type, state;
    Payload *payload;
    uint64_t offset;
    D3D12_RESOURCE_DESC desc;
    D3D12_HEAP_PROPERTIES heap;
    bool placed, closed;
    /* What the host sees of a custom heap, which on ARM follows the device only at Map and Unmap. */
    char *cache;
    Queue *queue;
    /* A command list's jobs, and the resources that they use. */
    Job *jobs;
    struct Object **used;
    int job_count, used_count;
} Object;

#define SLOT(name, function) .name = (void *)function
#define UNKNOWN SLOT(QueryInterface, QueryInterface), SLOT(AddRef, AddRef), SLOT(Release, Release)
#define APPEND(array, count, item) ((array) = realloc(array, sizeof *(array) * ((count) + 1)), (array)[(count)++] = (item))

static Object device;
static struct { Payload *fence; uint64_t value; HANDLE event; } waiters[64];

static ULONG AddRef(Object *self) { return ++self->references; }

static ULONG Release(Object *self) {
    REQUIRE(self->references > 0, 0);
    if (--self->references || self == &device) return self->references;
    live_objects--;
    REQUIRE(!self->pending || removed, 0);
    if (self->cache) VirtualFree(self->cache, 0, MEM_RELEASE);
    if (self->payload && self->payload->bytes && !self->payload->shared) VirtualFree(self->payload->bytes, 0, MEM_RELEASE);
    return 0;
}

static HRESULT QueryInterface(Object *self, REFIID iid, Object **out) {
    *out = IsEqualGUID(iid, self->iid) ? self : NULL;
    return *out ? (AddRef(self), S_OK) : E_NOINTERFACE;
}

static HRESULT give(Object made, const void *vtable, const GUID *real, REFIID iid, Object **out) {
    if (removed) return DXGI_ERROR_DEVICE_REMOVED;
    if (!IsEqualGUID(iid, real)) return E_NOINTERFACE;
    made.vtable = vtable, made.iid = real, made.references = 1, made.pending = 0;
    *out = memcpy(malloc(sizeof made), &made, sizeof made);
    live_objects++;
    return S_OK;
}

static HRESULT GetDevice(Object *self, REFIID iid, Object **out) { return QueryInterface(&device, iid, out); }

/* ---- Resources ---- */

static size_t texel_size(DXGI_FORMAT format) {
    return !format ? 1 : format <= 4 ? 16 : format <= 22 ? 8 : format <= 47 ? 4 : format <= 59 ? 2 : format <= 65 ? 1 : 4;
}

/* Vulkan's name for each format that other APIs import. */
#define FAMILY(bits, DXGI, VK) \
    [DXGI_FORMAT_R##bits##_##DXGI] = VK_FORMAT_R##bits##_##VK, \
    [DXGI_FORMAT_R##bits##G##bits##_##DXGI] = VK_FORMAT_R##bits##G##bits##_##VK, \
    [DXGI_FORMAT_R##bits##G##bits##B##bits##A##bits##_##DXGI] = VK_FORMAT_R##bits##G##bits##B##bits##A##bits##_##VK
#define INTEGERS(bits) FAMILY(bits, UINT, UINT), FAMILY(bits, SINT, SINT)
#define NORMALIZED(bits) FAMILY(bits, UNORM, UNORM), FAMILY(bits, SNORM, SNORM)
static const VkFormat vulkan_formats[256] = {NORMALIZED(8), NORMALIZED(16), INTEGERS(8), INTEGERS(16), INTEGERS(32),
                                             FAMILY(16, FLOAT, SFLOAT), FAMILY(32, FLOAT, SFLOAT)};

static external_image image_of(const D3D12_RESOURCE_DESC *desc, uint64_t offset) {
    uint64_t row_pitch = external_row_pitch(desc->Width, texel_size(desc->Format));
    bool volume = desc->Dimension == D3D12_RESOURCE_DIMENSION_TEXTURE3D;
    return (external_image){vulkan_formats[desc->Format], VK_IMAGE_TILING_OPTIMAL, desc->Width, desc->Height,
                            volume ? desc->DepthOrArraySize : 1, 1, volume ? 1 : desc->DepthOrArraySize,
                            desc->Flags & D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET ? VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT : 0,
                            offset, row_pitch, row_pitch * external_row_count(desc->Height)};
}

static void *GetResourceAllocationInfo(Object *self, D3D12_RESOURCE_ALLOCATION_INFO *out, UINT mask, UINT count,
                                       const D3D12_RESOURCE_DESC *desc) {
    uint64_t size = desc->Format ? image_of(desc, 0).slice_pitch * desc->DepthOrArraySize : desc->Width;
    *out = (D3D12_RESOURCE_ALLOCATION_INFO){(size + 65535) / 65536 * 65536, 65536};
    return out;
}

static bool mappable(const D3D12_HEAP_PROPERTIES *heap) {
    return heap->Type == D3D12_HEAP_TYPE_CUSTOM ? heap->CPUPageProperty > D3D12_CPU_PAGE_PROPERTY_NOT_AVAILABLE
                                                : heap->Type != D3D12_HEAP_TYPE_DEFAULT;
}

static void copy_range(Object *self, char *target, const char *source, const D3D12_RANGE *given) {
    D3D12_RANGE range = given ? *given : (D3D12_RANGE){0, self->desc.Width};
    if (self->cache && range.Begin < range.End) memcpy(target + range.Begin, source + range.Begin, range.End - range.Begin);
}

static HRESULT Map(Object *self, UINT subresource, const D3D12_RANGE *range, char **out) {
    REQUIRE(mappable(&self->heap) && !self->desc.Format, E_INVALIDARG);
    copy_range(self, self->cache, self->payload->bytes, range);
    *out = self->cache ? self->cache : self->payload->bytes + self->offset;
    return S_OK;
}
static void Unmap(Object *self, UINT subresource, const D3D12_RANGE *range) {
    REQUIRE(self->references > 0, );
    copy_range(self, self->payload->bytes, self->cache, range);
}
static void *ResourceDesc(Object *self, D3D12_RESOURCE_DESC *out) { return *out = self->desc, out; }
static HRESULT GetHeapProperties(Object *self, D3D12_HEAP_PROPERTIES *heap, D3D12_HEAP_FLAGS *flags) {
    return *heap = self->heap, *flags = self->payload->shared ? D3D12_HEAP_FLAG_SHARED : 0, S_OK;
}
static const ID3D12ResourceVtbl resource_methods = {UNKNOWN, SLOT(GetDevice, GetDevice), SLOT(Map, Map),
    SLOT(Unmap, Unmap), SLOT(GetDesc, ResourceDesc), SLOT(GetHeapProperties, GetHeapProperties)};

static void *HeapDesc(Object *self, D3D12_HEAP_DESC *out) {
    return *out = (D3D12_HEAP_DESC){self->payload->size, self->heap, 0, self->type}, out;
}
static const ID3D12HeapVtbl heap_methods = {UNKNOWN, SLOT(GetDesc, HeapDesc)};

static HRESULT CreateCommittedResource(Object *self, const D3D12_HEAP_PROPERTIES *heap, D3D12_HEAP_FLAGS flags,
                                       const D3D12_RESOURCE_DESC *desc, int state, void *clear, REFIID iid, Object **out) {
    D3D12_RESOURCE_ALLOCATION_INFO info;
    GetResourceAllocationInfo(self, &info, 0, 1, desc);
    REQUIRE(!(flags & D3D12_HEAP_FLAG_SHARED && mappable(heap)), E_INVALIDARG);
    REQUIRE(desc->Width && (desc->Format || desc->Layout == D3D12_TEXTURE_LAYOUT_ROW_MAJOR), E_INVALIDARG);
    if (info.SizeInBytes > 1 << 30) return E_OUTOFMEMORY;
    Payload *payload = new_payload(info.SizeInBytes, flags & D3D12_HEAP_FLAG_SHARED);
    payload->dedicated = true;
    if (desc->Format) payload->image = image_of(desc, 0);
    Object made = {.payload = payload, .desc = *desc, .heap = *heap, .state = state};
    if (heap->CPUPageProperty == D3D12_CPU_PAGE_PROPERTY_WRITE_BACK) made.cache = new_payload(info.SizeInBytes, false)->bytes;
    return give(made, &resource_methods, &IID_ID3D12Resource, iid, out);
}

static HRESULT CreateHeap(Object *self, const D3D12_HEAP_DESC *desc, REFIID iid, Object **out) {
    REQUIRE(desc->Flags & D3D12_HEAP_FLAG_SHARED && !mappable(&desc->Properties), E_INVALIDARG);
    Object made = {.payload = new_payload(desc->SizeInBytes, true), .heap = desc->Properties, .type = desc->Flags};
    return give(made, &heap_methods, &IID_ID3D12Heap, iid, out);
}

static HRESULT CreatePlacedResource(Object *self, Object *heap, UINT64 offset, const D3D12_RESOURCE_DESC *desc,
                                    int state, void *clear, REFIID iid, Object **out) {
    D3D12_RESOURCE_ALLOCATION_INFO info;
    GetResourceAllocationInfo(self, &info, 0, 1, desc);
    int denial = !desc->Format ? D3D12_HEAP_FLAG_DENY_BUFFERS
                 : desc->Flags & D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET ? D3D12_HEAP_FLAG_DENY_RT_DS_TEXTURES
                                                                         : D3D12_HEAP_FLAG_DENY_NON_RT_DS_TEXTURES;
    REQUIRE(offset % info.Alignment == 0 && offset + info.SizeInBytes <= heap->payload->size, E_INVALIDARG);
    REQUIRE(!(heap->type & denial), E_INVALIDARG);
    REQUIRE(!(heap->type & D3D12_HEAP_FLAG_SHARED_CROSS_ADAPTER) == !(desc->Flags & D3D12_RESOURCE_FLAG_ALLOW_CROSS_ADAPTER), E_INVALIDARG);
    /* A texture inherits another's texels only if it has the same flags. */
    REQUIRE(!desc->Format || !heap->payload->image.width || heap->payload->texture_flags == desc->Flags, E_INVALIDARG);
    if (desc->Format) heap->payload->image = image_of(desc, offset), heap->payload->texture_flags = desc->Flags;
    Object made = {.payload = heap->payload, .offset = offset, .desc = *desc, .heap = heap->heap, .placed = true};
    return give(made, &resource_methods, &IID_ID3D12Resource, iid, out);
}

/* ---- Fences ---- */

static void wake(void) {
    for (int i = 0; i < ARRAYSIZE(waiters); i++)
        if (waiters[i].event && reach(waiters[i].fence, waiters[i].value)) SetEvent(waiters[i].event), waiters[i].event = NULL;
}

static UINT64 GetCompletedValue(Object *self) { return COUNTED, removed ? UINT64_MAX : self->payload->semaphore.value; }

static HRESULT SetEventOnCompletion(Object *self, UINT64 value, HANDLE event) {
    COUNTED;
    /* Given no event, the call itself waits. */
    if (!event) {
        REQUIRE(reach(self->payload, value), E_FAIL);
        return S_OK;
    }
    int free_slot = 0;
    while (waiters[free_slot].event) free_slot++;
    waiters[free_slot].fence = self->payload, waiters[free_slot].value = value, waiters[free_slot].event = event;
    return wake(), S_OK;
}

static HRESULT HostSignal(Object *self, UINT64 value) { return signal_now(self->payload, value), wake(), S_OK; }

static const ID3D12FenceVtbl fence_methods = {UNKNOWN, SLOT(GetCompletedValue, GetCompletedValue),
    SLOT(SetEventOnCompletion, SetEventOnCompletion), SLOT(Signal, HostSignal)};

static HRESULT CreateFence(Object *self, UINT64 value, D3D12_FENCE_FLAGS flags, REFIID iid, Object **out) {
    Object made = {.payload = new_semaphore(false, value)};
    made.payload->shared = flags & D3D12_FENCE_FLAG_SHARED;
    return give(made, &fence_methods, &IID_ID3D12Fence, iid, out);
}

/* ---- Handles ---- */

typedef struct { D3D12_RESOURCE_DESC desc; D3D12_HEAP_PROPERTIES heap; int type; } Description;

static PayloadKind kind_of(const GUID *iid) {
    return IsEqualGUID(iid, &IID_ID3D12Fence) ? FENCE : IsEqualGUID(iid, &IID_ID3D12Heap) ? HEAP : RESOURCE;
}

static HRESULT CreateSharedHandle(Object *self, Object *shared, void *security, DWORD access, void *name, HANDLE *out) {
    REQUIRE(shared->payload->shared && access == GENERIC_ALL, E_INVALIDARG);
    /* No query tells a placed resource from a committed one, so asking breaks no contract. */
    if (shared->placed) return E_INVALIDARG;
    memcpy(shared->payload->description, &(Description){shared->desc, shared->heap, shared->type}, sizeof(Description));
    return *out = export_payload(shared->payload, kind_of(shared->iid)), S_OK;
}

static HRESULT OpenSharedHandle(Object *self, HANDLE handle, REFIID iid, Object **out) {
    PayloadKind kind = kind_of(iid);
    Payload *payload = open_payload(handle, kind);
    if (!payload) return E_NOINTERFACE;
    Description found;
    memcpy(&found, payload->description, sizeof found);
    Object made = {.payload = payload, .desc = found.desc, .heap = found.heap, .type = found.type};
    if (kind == FENCE) return give(made, &fence_methods, &IID_ID3D12Fence, iid, out);
    if (kind == HEAP) return give(made, &heap_methods, &IID_ID3D12Heap, iid, out);
    return give(made, &resource_methods, &IID_ID3D12Resource, iid, out);
}

/* ---- Commands. States are followed as they are recorded. ---- */

static void ResourceBarrier(Object *self, UINT count, const D3D12_RESOURCE_BARRIER *barrier) {
    Object *resource = (Object *)barrier->Transition.pResource;
    REQUIRE(count == 1 && barrier->Transition.StateBefore == resource->state, );
    REQUIRE(resource->heap.Type != D3D12_HEAP_TYPE_UPLOAD && resource->heap.Type != D3D12_HEAP_TYPE_READBACK, );
    resource->state = barrier->Transition.StateAfter;
}

static void record(Object *self, Object *target, size_t to, Object *source, size_t from, Job job) {
    REQUIRE(!self->closed && target->state == D3D12_RESOURCE_STATE_COPY_DEST, );
    REQUIRE(source->state & D3D12_RESOURCE_STATE_COPY_SOURCE, );
    REQUIRE(target->desc.Format || to + (job.rows - 1) * job.target_pitch + job.size <= target->desc.Width, );
    REQUIRE(source->desc.Format || from + (job.rows - 1) * job.source_pitch + job.size <= source->desc.Width, );
    job.target = target->payload->bytes + target->offset + to, job.source = source->payload->bytes + source->offset + from;
    APPEND(self->jobs, self->job_count, job);
    APPEND(self->used, self->used_count, target), APPEND(self->used, self->used_count, source);
}

static void CopyBufferRegion(Object *self, Object *target, UINT64 to, Object *source, UINT64 from, UINT64 size) {
    REQUIRE(!target->desc.Format && !source->desc.Format && target != source, );
    record(self, target, to, source, from, (Job){COPY, .size = size, .rows = 1});
}

static D3D12_SUBRESOURCE_FOOTPRINT footprint(const D3D12_TEXTURE_COPY_LOCATION *location) {
    D3D12_RESOURCE_DESC desc = ((Object *)location->pResource)->desc;
    if (desc.Format)
        return (D3D12_SUBRESOURCE_FOOTPRINT){desc.Format, desc.Width, desc.Height, desc.DepthOrArraySize, image_of(&desc, 0).row_pitch};
    if (location->Type != D3D12_TEXTURE_COPY_TYPE_PLACED_FOOTPRINT || location->PlacedFootprint.Offset ||
        location->PlacedFootprint.Footprint.RowPitch % D3D12_TEXTURE_DATA_PITCH_ALIGNMENT)
        violation(__func__, "a footprint at offset 0 with aligned rows");
    return location->PlacedFootprint.Footprint;
}

static size_t offset_in(const D3D12_TEXTURE_COPY_LOCATION *location, D3D12_SUBRESOURCE_FOOTPRINT footprint, size_t x, size_t y, size_t z) {
    size_t rows = ((Object *)location->pResource)->desc.Format ? external_row_count(footprint.Height) : footprint.Height;
    return (z * rows + y) * footprint.RowPitch + x * texel_size(footprint.Format);
}

static void CopyTextureRegion(Object *self, const D3D12_TEXTURE_COPY_LOCATION *target, UINT x, UINT y, UINT z,
                              const D3D12_TEXTURE_COPY_LOCATION *source, const D3D12_BOX *part) {
    D3D12_SUBRESOURCE_FOOTPRINT to = footprint(target), from = footprint(source);
    D3D12_BOX box = part ? *part : (D3D12_BOX){0, 0, 0, from.Width, from.Height, from.Depth};
    UINT width = box.right - box.left, height = box.bottom - box.top, depth = box.back - box.front;
    size_t texel = texel_size(to.Format);
    REQUIRE(to.Format == from.Format && x + width <= to.Width && y + height <= to.Height && z + depth <= to.Depth, );
    REQUIRE(box.right <= from.Width && box.bottom <= from.Height && box.back <= from.Depth, );
    REQUIRE(!part || !(((Object *)source->pResource)->desc.Flags & D3D12_RESOURCE_FLAG_ALLOW_DEPTH_STENCIL), );
    for (UINT slice = 0; slice < depth; slice++)
        record(self, (Object *)target->pResource, offset_in(target, to, x, y, z + slice),
               (Object *)source->pResource, offset_in(source, from, box.left, box.top, box.front + slice),
               (Job){COPY, .size = width * texel, .rows = height, .target_pitch = to.RowPitch, .source_pitch = from.RowPitch});
}

static HRESULT Close(Object *self) {
    for (int i = 0; i < self->used_count; i++) {
        int heap = self->used[i]->heap.Type;
        REQUIRE(self->used[i]->state == D3D12_RESOURCE_STATE_COMMON || heap == D3D12_HEAP_TYPE_UPLOAD || heap == D3D12_HEAP_TYPE_READBACK, E_FAIL);
    }
    return self->closed = true, S_OK;
}

static const ID3D12GraphicsCommandListVtbl list_methods = {UNKNOWN, SLOT(Close, Close), SLOT(ResourceBarrier, ResourceBarrier),
    SLOT(CopyBufferRegion, CopyBufferRegion), SLOT(CopyTextureRegion, CopyTextureRegion)};
static const ID3D12CommandAllocatorVtbl allocator_methods = {UNKNOWN};

static HRESULT CreateCommandAllocator(Object *self, int type, REFIID iid, Object **out) {
    return give((Object){.type = type}, &allocator_methods, &IID_ID3D12CommandAllocator, iid, out);
}

static HRESULT CreateCommandList(Object *self, UINT mask, int type, Object *allocator, void *state, REFIID iid, Object **out) {
    COUNTED;
    REQUIRE(type == allocator->type, E_INVALIDARG);
    return give((Object){.type = type}, &list_methods, &IID_ID3D12GraphicsCommandList, iid, out);
}

/* ---- Queues ---- */

static void ExecuteCommandLists(Object *self, UINT count, Object **lists) {
    COUNTED;
    Object *list = lists[0];
    REQUIRE(count == 1 && list->closed && list->type == self->type && (!list->pending || removed), );
    if (removed) return;
    for (int i = 0; i < list->used_count; i++) REQUIRE(list->used[i]->references > 0, );
    for (int i = 0; i < list->job_count; i++) enqueue(self->queue, list->jobs[i]);
    for (int i = 0; i < list->used_count; i++) enqueue(self->queue, (Job){COPY, .pending = &list->used[i]->pending});
    enqueue(self->queue, (Job){COPY, .pending = &list->pending});
}

static HRESULT queue_point(Object *self, int type, Object *fence, UINT64 value) {
    if (removed) return DXGI_ERROR_DEVICE_REMOVED;
    enqueue(self->queue, (Job){type, .semaphore = fence->payload, .value = value, .pending = &fence->pending});
    return S_OK;
}
static HRESULT Signal(Object *self, Object *fence, UINT64 value) { return COUNTED, queue_point(self, SIGNAL, fence, value); }
static HRESULT Wait(Object *self, Object *fence, UINT64 value) { return COUNTED, queue_point(self, WAIT, fence, value); }
static void *QueueDesc(Object *self, D3D12_COMMAND_QUEUE_DESC *out) { return *out = (D3D12_COMMAND_QUEUE_DESC){self->type}, out; }

static const ID3D12CommandQueueVtbl queue_methods = {UNKNOWN, SLOT(GetDevice, GetDevice), SLOT(GetDesc, QueueDesc),
    SLOT(ExecuteCommandLists, ExecuteCommandLists), SLOT(Signal, Signal), SLOT(Wait, Wait)};

static HRESULT CreateCommandQueue(Object *self, const D3D12_COMMAND_QUEUE_DESC *desc, REFIID iid, Object **out) {
    return give((Object){.type = desc->Type, .queue = new_queue()}, &queue_methods, &IID_ID3D12CommandQueue, iid, out);
}

/* ---- The device and its adapter ---- */

static HRESULT CheckFeatureSupport(Object *self, D3D12_FEATURE feature, D3D12_FEATURE_DATA_FORMAT_SUPPORT *data, UINT size) {
    REQUIRE(feature == D3D12_FEATURE_FORMAT_SUPPORT && size == sizeof *data, E_INVALIDARG);
    return data->Support1 = D3D12_FORMAT_SUPPORT1_RENDER_TARGET | D3D12_FORMAT_SUPPORT1_TYPED_UNORDERED_ACCESS_VIEW, S_OK;
}
static HRESULT GetDeviceRemovedReason(Object *self) { return removed; }
static void *GetAdapterLuid(Object *self, LUID *out) { return memcpy(out, GPU_LUID, sizeof *out); }

#define OWN(name) SLOT(name, name)
static const ID3D12DeviceVtbl device_methods = {UNKNOWN, OWN(CreateCommandQueue), OWN(CreateCommandAllocator),
    OWN(CreateCommandList), OWN(CheckFeatureSupport), OWN(GetResourceAllocationInfo), OWN(CreateCommittedResource),
    OWN(CreateHeap), OWN(CreatePlacedResource), OWN(CreateSharedHandle), OWN(OpenSharedHandle), OWN(CreateFence),
    OWN(GetDeviceRemovedReason), OWN(GetAdapterLuid)};
static Object device = {&device_methods, &IID_ID3D12Device};

HRESULT hook_D3D12CreateDevice(Object *adapter, D3D_FEATURE_LEVEL level, REFIID iid, Object **out) {
    return out ? QueryInterface(&device, iid, out) : S_FALSE;
}

static HRESULT GetDesc1(Object *self, DXGI_ADAPTER_DESC1 *out) {
    *out = (DXGI_ADAPTER_DESC1){L"Direct3D 12 stand-in"};
    return GetAdapterLuid(self, &out->AdapterLuid), S_OK;
}

static HRESULT EnumAdapters1(Object *self, UINT index, Object **out) {
    static const IDXGIAdapter1Vtbl methods = {UNKNOWN, OWN(GetDesc1)};
    return index ? DXGI_ERROR_NOT_FOUND : give((Object){0}, &methods, &IID_IDXGIAdapter1, &IID_IDXGIAdapter1, out);
}

HRESULT hook_CreateDXGIFactory1(REFIID iid, Object **out) {
    static const IDXGIFactory1Vtbl methods = {UNKNOWN, OWN(EnumAdapters1)};
    return give((Object){0}, &methods, &IID_IDXGIFactory1, iid, out);
}
