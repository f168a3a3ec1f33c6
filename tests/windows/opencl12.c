/* Takes the place of the loader that pyopencl bundles, which cannot find Wine's OpenCL. `wine.py`
 * forwards every other function, and Wine's, being of version 1.2, lacks this one. */
#include <stdint.h>
#include <windows.h>

void *clCreateCommandQueueWithProperties(void *context, void *device, const uint64_t *properties, int *error) {
    void *(*create)(void *, void *, uint64_t, int *) = (void *)GetProcAddress(LoadLibraryA("OpenCL.dll"), "clCreateCommandQueue");
    return create(context, device, properties && properties[0] ? properties[1] : 0, error);
}
