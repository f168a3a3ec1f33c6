/* Commands that PoCL carries out unchanged, once their memory objects have been checked. */
#include "standin.h"

#define FORWARD(name, blocks, first, second, ...)                           \
    command command = {CALL, queue, WAITS_ARGS, blocks};                    \
    TRY(command_begin(&command));                                           \
    cl_int code = check_use(&command, first);                               \
    if (!code) code = check_use(&command, second);                          \
    if (!code) code = next.name(queue, ##__VA_ARGS__, WAITS_ARGS);          \
    return command_end(&command, code)

typedef const size_t *triple;

static cl_int hook_clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                       size_t size, void *host, WAITS) {
    FORWARD(clEnqueueReadBuffer, blocks, buffer, NULL, buffer, blocks, offset, size, host);
}

static cl_int hook_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                        size_t size, const void *host, WAITS) {
    FORWARD(clEnqueueWriteBuffer, blocks, buffer, NULL, buffer, blocks, offset, size, host);
}

static cl_int hook_clEnqueueCopyBuffer(cl_command_queue queue, cl_mem source, cl_mem target, size_t from, size_t to,
                                       size_t size, WAITS) {
    FORWARD(clEnqueueCopyBuffer, false, source, target, source, target, from, to, size);
}

static cl_int hook_clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                                       size_t pattern_size, size_t offset, size_t size, WAITS) {
    FORWARD(clEnqueueFillBuffer, false, buffer, NULL, buffer, pattern, pattern_size, offset, size);
}

static cl_int hook_clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks, triple from,
                                           triple to, triple region, size_t row, size_t slice, size_t host_row,
                                           size_t host_slice, void *host, WAITS) {
    FORWARD(clEnqueueReadBufferRect, blocks, buffer, NULL, buffer, blocks, from, to, region, row, slice, host_row,
            host_slice, host);
}

static cl_int hook_clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks, triple to,
                                            triple from, triple region, size_t row, size_t slice, size_t host_row,
                                            size_t host_slice, const void *host, WAITS) {
    FORWARD(clEnqueueWriteBufferRect, blocks, buffer, NULL, buffer, blocks, to, from, region, row, slice, host_row,
            host_slice, host);
}

static cl_int hook_clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem source, cl_mem target, triple from,
                                           triple to, triple region, size_t source_row, size_t source_slice,
                                           size_t target_row, size_t target_slice, WAITS) {
    FORWARD(clEnqueueCopyBufferRect, false, source, target, source, target, from, to, region, source_row,
            source_slice, target_row, target_slice);
}

static cl_int hook_clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocks, triple from,
                                      triple region, size_t row, size_t slice, void *host, WAITS) {
    FORWARD(clEnqueueReadImage, blocks, image, NULL, image, blocks, from, region, row, slice, host);
}

static cl_int hook_clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocks, triple to,
                                       triple region, size_t row, size_t slice, const void *host, WAITS) {
    FORWARD(clEnqueueWriteImage, blocks, image, NULL, image, blocks, to, region, row, slice, host);
}

static cl_int hook_clEnqueueCopyImage(cl_command_queue queue, cl_mem source, cl_mem target, triple from, triple to,
                                      triple region, WAITS) {
    FORWARD(clEnqueueCopyImage, false, source, target, source, target, from, to, region);
}

static cl_int hook_clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer, triple from,
                                              triple region, size_t to, WAITS) {
    FORWARD(clEnqueueCopyImageToBuffer, false, image, buffer, image, buffer, from, region, to);
}

static cl_int hook_clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t from,
                                              triple to, triple region, WAITS) {
    FORWARD(clEnqueueCopyBufferToImage, false, buffer, image, buffer, image, from, to, region);
}

static cl_int hook_clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *colour, triple to,
                                      triple region, WAITS) {
    memory *record = find(MEMORY, image);
    if (record && record->format.image_channel_order) return CL_IMAGE_FORMAT_NOT_SUPPORTED;
    FORWARD(clEnqueueFillImage, false, image, NULL, image, colour, to, region);
}

static cl_int hook_clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *handles,
                                              cl_mem_migration_flags flags, WAITS) {
    command command = {CALL, queue, WAITS_ARGS};
    TRY(command_begin(&command));
    for (cl_uint i = 0; handles && i < count; i++) TRY(check_use(&command, handles[i]));
    return command_end(&command, next.clEnqueueMigrateMemObjects(queue, count, handles, flags, WAITS_ARGS));
}

static cl_int hook_clEnqueueMarkerWithWaitList(cl_command_queue queue, WAITS) {
    FORWARD(clEnqueueMarkerWithWaitList, false, NULL, NULL);
}

static cl_int hook_clEnqueueBarrierWithWaitList(cl_command_queue queue, WAITS) {
    FORWARD(clEnqueueBarrierWithWaitList, false, NULL, NULL);
}

static cl_int hook_clEnqueueMarker(cl_command_queue queue, cl_event *done) {
    command command = {CALL, queue, .done = done};
    TRY(command_begin(&command));
    return command_end(&command, next.clEnqueueMarker(queue, done));
}

static cl_int hook_clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event *waits) {
    if (!find(QUEUE, queue)) return next.clEnqueueWaitForEvents(queue, count, waits);
    command command = {CALL, queue, count, waits};
    TRY(command_begin(&command));
    return command_end(&command, composite_begin(&command));
}

HOOKS {
    HOOK(clEnqueueReadBuffer), HOOK(clEnqueueWriteBuffer), HOOK(clEnqueueCopyBuffer), HOOK(clEnqueueFillBuffer);
    HOOK(clEnqueueReadBufferRect), HOOK(clEnqueueWriteBufferRect), HOOK(clEnqueueCopyBufferRect);
    HOOK(clEnqueueReadImage), HOOK(clEnqueueWriteImage), HOOK(clEnqueueCopyImage), HOOK(clEnqueueFillImage);
    HOOK(clEnqueueCopyImageToBuffer), HOOK(clEnqueueCopyBufferToImage), HOOK(clEnqueueMigrateMemObjects);
    HOOK(clEnqueueMarkerWithWaitList), HOOK(clEnqueueBarrierWithWaitList);
    HOOK(clEnqueueMarker), HOOK(clEnqueueWaitForEvents);
}
