/* Mapping. For a CL_MEM_USE_HOST_PTR buffer it is a copy each way, as on a discrete GPU. */
#include "standin.h"

#define WRITES (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION)

static void remember(memory *record, mapping map) {
    LOCKED;
    map.chain = record->mappings;
    record->mappings = duplicate(&map, sizeof map);
}

static void update_host(effect *effect) { memcpy(effect->target, effect->bytes, effect->amount); }

static cl_int map_cached(command *command, memory *record, cl_map_flags flags, mapping *map) {
    LOCKED;
    if (!map->size || map->offset > record->size || map->size > record->size - map->offset) return CL_INVALID_VALUE;
    TRY(composite_begin(command));
    map->pointer = record->host + map->offset;
    if (!(flags & CL_MAP_WRITE_INVALIDATE_REGION)) {
        effect *arrival = effect_add(command, MAP, record);
        arrival->bytes = malloc(map->size);
        TRY(next.clEnqueueReadBuffer(command->handle, record->base.handle, CL_FALSE, map->offset, map->size,
                                     arrival->bytes, 0, NULL, NULL));
        arrival->apply = update_host;
        arrival->target = map->pointer;
        arrival->amount = map->size;
        map->effect = arrival->serial;
    }
    return CL_SUCCESS;
}

static void *hook_clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                                     size_t offset, size_t size, WAITS, cl_int *error) {
    command command = {CALL, queue, WAITS_ARGS, blocks};
    TRY_CREATE(command_begin(&command));
    memory *record = command.point.queue ? find(MEMORY, buffer) : NULL;
    mapping map = {NULL, offset, size, flags & WRITES};
    cl_int code = check_use(&command, buffer);
    if (!code && record && record->host) {
        code = map_cached(&command, record, flags, &map);
        if (!code && blocks) code = next.clFinish(queue);
        code = code ? command_end(&command, code) : composite_end(&command, CL_COMMAND_MAP_BUFFER);
    } else {
        if (!code) map.pointer = next.clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, WAITS_ARGS, &code);
        code = command_end(&command, code);
    }
    TRY_CREATE(code);
    if (record) remember(record, map);
    if (error) *error = CL_SUCCESS;
    return map.pointer;
}

static void *hook_clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocks, cl_map_flags flags,
                                    const size_t *origin, const size_t *region, size_t *row, size_t *slice, WAITS,
                                    cl_int *error) {
    command command = {CALL, queue, WAITS_ARGS, blocks};
    TRY_CREATE(command_begin(&command));
    void *pointer = NULL;
    cl_int code = check_use(&command, image);
    if (!code)
        pointer = next.clEnqueueMapImage(queue, image, blocks, flags, origin, region, row, slice, WAITS_ARGS, &code);
    TRY_CREATE(command_end(&command, code));
    memory *record = find(MEMORY, image);
    if (record) remember(record, (mapping){pointer});
    if (error) *error = CL_SUCCESS;
    return pointer;
}

static cl_int unmap_cached(command *command, memory *record, const mapping *map) {
    TRY(composite_begin(command));
    /* If the map was never waited for, the host has had nothing to change. */
    bool writes = map->writes;
    for (effect *at = effects; at; at = at->chain) writes &= at->serial != map->effect;
    if (writes)
        TRY(next.clEnqueueWriteBuffer(command->handle, record->base.handle, CL_FALSE, map->offset, map->size,
                                      map->pointer, 0, NULL, NULL));
    return composite_end(command, CL_COMMAND_UNMAP_MEM_OBJECT);
}

static cl_int hook_clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem handle, void *pointer, WAITS) {
    command command = {CALL, queue, WAITS_ARGS};
    TRY(command_begin(&command));
    memory *record = command.point.queue ? find(MEMORY, handle) : NULL;
    if (!record) return command_end(&command, next.clEnqueueUnmapMemObject(queue, handle, pointer, WAITS_ARGS));
    LOCKED;
    TRY(check_use(&command, handle));
    mapping **link = &record->mappings;
    while (*link && (*link)->pointer != pointer) link = &(*link)->chain;
    mapping *map = *link;
    if (!map) {
        violation(CALL, "the pointer is not mapped");
        return CL_INVALID_VALUE;
    }
    if (record->host) TRY(unmap_cached(&command, record, map));
    else TRY(command_end(&command, next.clEnqueueUnmapMemObject(queue, handle, pointer, WAITS_ARGS)));
    *link = map->chain;
    free(map);
    return CL_SUCCESS;
}

HOOKS { HOOK(clEnqueueMapBuffer), HOOK(clEnqueueMapImage), HOOK(clEnqueueUnmapMemObject); }
