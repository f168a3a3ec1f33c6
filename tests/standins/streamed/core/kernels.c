/* A kernel runs on the host. Every word of its arguments that is a device address is swapped for the
 * address of the real bytes, and the compiler's hooks confine it to the memory that those words name. */
#include "kernels.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

enum { PARAMETER_ALIGNMENT = 64, MAX_PARAMETER_BYTES = 4096, STACK_WINDOW = 256 << 10 };

typedef struct {
    Work work;
    Function *function;
    unsigned grid[3], block[3];
    void *arguments[STANDIN_MAX_PARAMETERS];
    char values[];
} Launch;

static Launch *running;
static jmp_buf escape;

static void dispose_module(void *module) { library_close(((Module *)module)->library); }

Status module_load(int device, const char *image, Module **module) {
    char form[8], path[4096];
    int target, own = options.capability;
    REQUIRE(image && sscanf(image, STANDIN_MODULE_MAGIC " %7s %d %4095[^\n]", form, &target, path) == 3,
            INVALID_IMAGE, "the image did not come from the stand-in compiler");
    if (target > own || (!strcmp(form, "cubin") && target / 10 != own / 10)) return NO_BINARY_FOR_GPU;
    void *library = library_open(path);
    REQUIRE(library, INVALID_IMAGE, "%s does not load", path);
    *module = object_new(MODULE, sizeof **module, device, "module");
    (*module)->object.dispose = dispose_module;
    (*module)->library = library;
    return OK;
}

Status module_function(Module *module, const char *name, Function **found) {
    EACH(Function, function, FUNCTION)
        if (function->object.owner == &module->object && !strcmp(function->name, name))
            return *found = function, OK;
    char symbol[256];
    snprintf(symbol, sizeof symbol, STANDIN_ENTRY_PREFIX "%s", name);
    void (*entry)(struct StandinLaunch *) = library_symbol(module->library, symbol);
    /* The plain name is missing when the kernel is not extern "C". */
    if (!entry || !library_symbol(module->library, name)) return NOT_FOUND;

    struct StandinLaunch description = {0};
    entry(&description);
    Function *function = *found = object_child(FUNCTION, sizeof *function, module, NULL);
    snprintf(function->name, sizeof function->name, "%s", name);
    function->entry = entry;
    function->parameter_count = description.parameter_count;
    memcpy(function->parameter_sizes, description.parameter_sizes, sizeof function->parameter_sizes);
    return OK;
}

Status module_unload(Module *module) {
    object_kill_children(module, FUNCTION);
    return object_destroy(module);
}

Status surface_create(Memory *array, Object **surface) {
    REQUIRE(array->shape.surface, INVALID_VALUE, "the array was made without the surface load/store flag");
    *surface = object_child(SURFACE, sizeof **surface, array, "surface");
    return OK;
}

#define FAULT(status, format, ...) \
    longjmp(escape, violation(status, "kernel %s " format, running->function->name, __VA_ARGS__))

static void stray(size_t address, size_t size, int write) {
    const char *verb = write ? "wrote" : "read";
    for (int i = 0; i < running->work.use_count; i++) {
        Memory *memory = (Memory *)running->work.uses[i];
        if (memory->object.kind != LINEAR) continue;
        ptrdiff_t offset = address - (uintptr_t)memory->bytes;
        if (offset >= -64 && offset < (ptrdiff_t)memory->size + 64)
            FAULT(ILLEGAL_ADDRESS, "%s %zu bytes at offset %td, out of bounds for memory of %zu", verb, size,
                  offset, memory->size);
    }
    FAULT(ILLEGAL_ADDRESS, "%s %zu bytes at %#zx, which is out of bounds or pageable host memory", verb, size,
          address);
}

static void misaligned(size_t address) {
    FAULT(MISALIGNED_ADDRESS, "made a misaligned access at an address ending in %#zx", address % 256);
}

static Memory *surface_array(unsigned long long handle) {
    for (int i = 0; i < running->work.use_count; i++) {
        Object *object = running->work.uses[i];
        if (object->kind == SURFACE && object->handle == (void *)handle) return (Memory *)object->owner;
    }
    FAULT(ILLEGAL_ADDRESS, "used %#llx, which is not a live surface", handle);
}

static void *texel(unsigned long long handle, enum StandinSurfaceShape used_as, int x, int y, int z,
                   size_t size, int write) {
    static const char *const names[] = {"2D", "3D", "layered"};
    Memory *array = surface_array(handle);
    const Shape *shape = &array->shape;
    enum StandinSurfaceShape made_as = shape->layered ? STANDIN_LAYERED
                                       : shape->depth ? STANDIN_3D
                                                      : STANDIN_2D;
    if (used_as != made_as) FAULT(ILLEGAL_ADDRESS, "used a %s surface as %s", names[made_as], names[used_as]);
    if (size != texel_size(shape->format))
        FAULT(ILLEGAL_ADDRESS, "used %zu-byte elements on a surface of %zu-byte elements", size,
              texel_size(shape->format));
    if ((size_t)x >= shape->width * size || (size_t)y >= at_least_one(shape->height) ||
        (size_t)z >= at_least_one(shape->depth))
        FAULT(ILLEGAL_ADDRESS, "went out of bounds at (%d bytes, %d, %d) on a surface of %zu x %zu x %zu", x,
              y, z, shape->width, shape->height, shape->depth);
    if (x % size)
        FAULT(MISALIGNED_ADDRESS, "gave a surface x = %d, misaligned for %zu-byte elements", x, size);
    if (!mark_reached(array->usable) || (write && array->read_only)) {
        memory_touch(array, write);
        longjmp(escape, ILLEGAL_ADDRESS);
    }
    if (write && array->written) *array->written = true;
    return array->bytes + z * array->slice_pitch + y * array->row_pitch + x;
}

static void run_launch(Work *work) {
    static struct StandinLaunch state;
    running = (Launch *)work;
    state = (struct StandinLaunch){
        .arguments = running->arguments, .stray = stray, .misaligned = misaligned, .texel = texel};
    memcpy(state.grid, running->grid, sizeof state.grid);
    memcpy(state.block, running->block, sizeof state.block);
    state.windows[state.window_count++] =
        (struct StandinWindow){(uintptr_t)__builtin_frame_address(0) - STACK_WINDOW, STACK_WINDOW};
    for (int i = 0; i < work->use_count; i++) {
        Memory *memory = (Memory *)work->uses[i];
        if (memory->object.kind == LINEAR)
            state.windows[state.window_count++] =
                (struct StandinWindow){(uintptr_t)memory->bytes, memory->size};
    }

    switch (setjmp(escape)) {
    case OK: running->function->entry(&state); break;
    case MISALIGNED_ADDRESS: device_fault(running->function->object.device, MISALIGNED_ADDRESS); break;
    default: device_fault(running->function->object.device, ILLEGAL_ADDRESS);
    }

    struct StandinWindow *window = state.windows + 1;
    for (int i = 0; i < work->use_count; i++) {
        if (work->uses[i]->kind != LINEAR) continue;
        if (window->read || window->written) memory_touch((Memory *)work->uses[i], window->written);
        window++;
    }
}

/* Finds what a word of the arguments names, if anything. A pointer may lie just past its memory's end. */
static Status resolve(uintptr_t word, int device, Object **named) {
    Object *surface = *named = object_find(SURFACE, (void *)word);
    if (surface) {
        REQUIRE(surface->owner->alive, ILLEGAL_ADDRESS, "the surface's array was destroyed or unmapped");
        REQUIRE(surface->device == device, ILLEGAL_ADDRESS, "the surface belongs to device %d",
                surface->device);
        return OK;
    }
    Memory *memory = memory_at(word);
    if (!memory && is_device_address(word)) {
        memory = memory_at(word - 1);
        REQUIRE(memory, ILLEGAL_ADDRESS, "the argument %#zx is freed, unmapped or out of bounds", word);
    }
    if (!memory) return OK;
    REQUIRE(!memory->no_access, ILLEGAL_ADDRESS, "access to %#zx was never granted", word);
    REQUIRE(is_host(memory) || memory->object.device == device, ILLEGAL_ADDRESS,
            "the argument %#zx is memory of device %d, but the kernel runs on device %d", word,
            memory->object.device, device);
    *named = &memory->object;
    return OK;
}

static Status check_launch(Function *function, const unsigned grid[3], const unsigned block[3],
                           void **arguments) {
    REQUIRE(grid[0] && grid[1] && grid[2] && grid[0] <= INT32_MAX && grid[1] <= 65535 && grid[2] <= 65535,
            INVALID_VALUE, "a grid of %u x %u x %u is outside the limits", grid[0], grid[1], grid[2]);
    REQUIRE(
        block[0] && block[1] && block[2] && block[2] <= 64 && (double)block[0] * block[1] * block[2] <= 1024,
        INVALID_VALUE, "a block of %u x %u x %u is outside the limits", block[0], block[1], block[2]);
    size_t total = 0;
    for (unsigned i = 0; i < function->parameter_count; i++) {
        REQUIRE(arguments && arguments[i], INVALID_VALUE, "argument %u of %s is missing", i, function->name);
        total += function->parameter_sizes[i];
        for (size_t at = 0; at + sizeof(uintptr_t) <= function->parameter_sizes[i]; at += sizeof(uintptr_t)) {
            uintptr_t word;
            Object *named;
            memcpy(&word, (char *)arguments[i] + at, sizeof word);
            TRY(resolve(word, function->object.device, &named));
        }
    }
    REQUIRE(total <= MAX_PARAMETER_BYTES, INVALID_VALUE, "%zu bytes of parameters are too many", total);
    return OK;
}

static void bind(Launch *launch, uintptr_t *word) {
    Object *named;
    resolve(*word, launch->function->object.device, &named);
    if (!named) return;
    work_use(&launch->work, named);
    if (named->kind == SURFACE) work_use(&launch->work, named->owner);
    else *word += (uintptr_t)((Memory *)named)->bytes - ((Memory *)named)->address;
}

Status launch(Function *function, const unsigned grid[3], const unsigned block[3], void **arguments,
              Stream *stream) {
    TRY(check_launch(function, grid, block, arguments));
    size_t room = PARAMETER_ALIGNMENT;
    for (unsigned i = 0; i < function->parameter_count; i++)
        room += round_up(function->parameter_sizes[i], PARAMETER_ALIGNMENT);
    Launch *launch = work_new(sizeof *launch + room, run_launch);
    launch->function = function;
    memcpy(launch->grid, grid, sizeof launch->grid);
    memcpy(launch->block, block, sizeof launch->block);
    work_use(&launch->work, function);
    work_use(&launch->work, function->object.owner);

    char *value = launch->values;
    for (unsigned i = 0; i < function->parameter_count; i++) {
        size_t size = function->parameter_sizes[i];
        value = (char *)round_up((uintptr_t)value, PARAMETER_ALIGNMENT);
        launch->arguments[i] = memcpy(value, arguments[i], size);
        for (size_t word = 0; word < size / sizeof(uintptr_t); word++)
            bind(launch, (uintptr_t *)value + word);
        value += size;
    }
    work_submit(&launch->work, stream);
    return OK;
}
