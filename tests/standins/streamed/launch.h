/* What passes between the driver and a kernel that was compiled as host code. */
#pragma once

/* A kernel includes no system header. */
typedef __SIZE_TYPE__ size_t;

#define STANDIN_MODULE_MAGIC "// stand-in module"
#define STANDIN_ENTRY_PREFIX "standin_entry_"

enum { STANDIN_MAX_PARAMETERS = 64, STANDIN_MAX_WINDOWS = 32 };
enum StandinSurfaceShape { STANDIN_2D, STANDIN_3D, STANDIN_LAYERED };

/* Memory that the kernel may touch, and whether it did. */
struct StandinWindow {
    size_t start, size;
    int read, written;
};

struct StandinLaunch {
    /* Without `arguments`, the entry point only reports its parameters. */
    void **arguments;
    unsigned parameter_count, parameter_sizes[STANDIN_MAX_PARAMETERS];

    unsigned grid[3], block[3];
    unsigned window_count;
    struct StandinWindow windows[STANDIN_MAX_WINDOWS];

    /* These two do not return. */
    void (*stray)(size_t address, size_t size, int write);
    void (*misaligned)(size_t address);
    void *(*texel)(unsigned long long surface, enum StandinSurfaceShape shape, int x, int y, int z,
                   size_t size, int write);
};
