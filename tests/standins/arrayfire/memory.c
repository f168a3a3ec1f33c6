/* Memory on each back end. Uploads are queued, and memory holds POISON before them and after its last use. */
#include <dlfcn.h>
#include <stdint.h>

#include "standin.h"

enum { POISON = 0xA5, CU_STREAM_NON_BLOCKING = 1, CL_MEM_READ_WRITE = 1, CL_MEM_COPY_HOST_PTR = 32 };

static const uint64_t CL_DEVICE_TYPE_ALL = 0xFFFFFFFF;
static const size_t ZERO = 0;
static Block *cpu_queue;
static int downloads;

static void *symbol(const char *library, const char *name) {
    void *found = dlsym(dlopen(library, RTLD_LAZY), name);
    if (!found) misuse(name);
    return found;
}

/* Every argument is an integer or a pointer, so that no prototypes are needed. */
#define CALL(result, library, name, ...) ((result(*)())symbol(library, #name))(__VA_ARGS__)
#define CU(name, ...) (CALL(int, "libcuda.so.1", name, __VA_ARGS__) ? misuse(#name " failed") : (void)0)
/* Layers belong to one loader, and pyopencl may have its own. */
#define CL_GIVING(result, name, ...) CALL(result, getenv("AF_STANDIN_OPENCL"), name, __VA_ARGS__)
#define CL(name, ...) (CL_GIVING(int, name, __VA_ARGS__) ? misuse(#name " failed") : (void)0)
#define IN_CONTEXT(device, calls) (CU(cuCtxPushCurrent_v2, device->context), calls, CU(cuCtxPopCurrent_v2, NULL))

int native_number(int cuda_device) {
    int count;
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &count);
    return count > 1 ? 1 - cuda_device : 0;
}

void open_device(Device *device) {
    if (device->backend == CUDA) {
        CU(cuDevicePrimaryCtxRetain, &device->context, native_number(device->number));
        IN_CONTEXT(device, CU(cuStreamCreate, &device->queue, CU_STREAM_NON_BLOCKING));
    } else if (device->backend == OPENCL) {
        void *platforms[16];
        unsigned count;
        CL(clGetPlatformIDs, 16, platforms, &count);
        while (count && CL_GIVING(int, clGetDeviceIDs, platforms[--count], CL_DEVICE_TYPE_ALL, 1,
                                  &device->cl_device, NULL)) {}
        device->context = CL_GIVING(void *, clCreateContext, NULL, 1, &device->cl_device, NULL, NULL, NULL);
        device->queue = CL_GIVING(void *, clCreateCommandQueue, device->context, device->cl_device, ZERO, NULL);
    }
}

void keep_opencl_objects(Device *device) {
    CL(clRetainContext, device->context);
    CL(clRetainCommandQueue, device->queue);
}

void finish(Device *device) {
    if (device->backend == CUDA) IN_CONTEXT(device, CU(cuStreamSynchronize, device->queue));
    else if (device->backend == OPENCL) CL(clFinish, device->queue);
    else
        for (; cpu_queue; cpu_queue = cpu_queue->next_queued)
            if (cpu_queue->users) memcpy(cpu_queue->pointer, cpu_queue->values, cpu_queue->size);
}

Block *new_block(Device *device, void *values, size_t size) {
    Block *block = malloc(sizeof *block);
    *block = (Block){device, NULL, size, .users = 1, .values = values};
    if (!size) return block;
    void *poison = memset(malloc(size), POISON, size);
    if (device->backend == CPU) {
        block->pointer = poison;
        block->next_queued = cpu_queue;
        return cpu_queue = block;
    }
    if (device->backend == CUDA) {
        IN_CONTEXT(device, (CU(cuMemAlloc_v2, &block->pointer, size), CU(cuMemAllocHost_v2, &block->values, size),
                            memcpy(block->values, values, size),
                            CU(cuMemcpyHtoDAsync_v2, block->pointer, block->values, size, device->queue)));
        free(values);
    } else {
        uint64_t flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        block->pointer = CL_GIVING(void *, clCreateBuffer, device->context, flags, size, poison, NULL);
        CL(clEnqueueWriteBuffer, device->queue, block->pointer, 0, ZERO, size, values, 0, NULL, NULL);
    }
    free(poison);
    return block;
}

/* ArrayFire's pool would give the memory to the next array, whose work runs on the same queue. */
void drop_block(Block *block) {
    if (--block->users || block->locked || !block->size) return;
    Device *device = block->device;
    static const unsigned char poison = POISON;
    if (device->backend == CUDA)
        IN_CONTEXT(device, CU(cuMemsetD8Async, block->pointer, POISON, block->size, device->queue));
    else if (device->backend == OPENCL)
        CL(clEnqueueFillBuffer, device->queue, block->pointer, &poison, sizeof poison, ZERO, block->size, 0, NULL,
           NULL);
    else memset(block->pointer, POISON, block->size);
}

void download(Block *block, void *values) {
    Device *device = block->device;
    if (!block->size) return;
    downloads++;
    if (device->backend == CUDA)
        IN_CONTEXT(device, CU(cuMemcpyDtoHAsync_v2, values, block->pointer, block->size, device->queue));
    if (device->backend == OPENCL)
        CL(clEnqueueReadBuffer, device->queue, block->pointer, 0, ZERO, block->size, values, 0, NULL, NULL);
    finish(device);
    if (device->backend == CPU) memcpy(values, block->pointer, block->size);
}

int standin_downloads(void) { return downloads; }
