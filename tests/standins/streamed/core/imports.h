/* Memory and semaphores that other APIs exported. */
#pragma once

#include "../../sharing.h"
#include "memory.h"

/* The types of handle, as CUDA and HIP both number them. */
enum { MEMORY_FD = 1, MEMORY_NT, MEMORY_KMT, MEMORY_D3D12_HEAP, MEMORY_D3D12_RESOURCE };
enum { BINARY_FD = 1, BINARY_NT, BINARY_KMT, D3D12_FENCE, TIMELINE_FD = 9, TIMELINE_NT };

typedef struct {
    int type, fd;
    void *win32;
    const void *win32_name;
} Handle;

#define HANDLE_IN(descriptor) \
    (Handle){descriptor->type, descriptor->handle.fd, descriptor->handle.win32.handle, descriptor->handle.win32.name}

typedef struct {
    Object object;
    external_record record;
    char *bytes;
} Import;

typedef struct {
    Object object;
    unsigned level_count;
    void *levels[MAX_LEVELS]; /* Handles of arrays. */
} Mipmap;

typedef struct {
    Object object;
    external_semaphore *shared;
} Semaphore;

Status import_check(const external_record *record, uint64_t size, bool dedicated);
Status import_buffer(Import *import, uint64_t offset, uint64_t size, Memory **buffer);
Status import_image(Import *import, uint64_t offset, Shape shape, unsigned levels, bool color_target,
                    Mipmap **mipmap);
Status import_destroy(Import *import);

Status mipmap_level(Mipmap *mipmap, unsigned level, Memory **array);
Status mipmap_destroy(Mipmap *mipmap);

Status semaphore_signal(Semaphore *semaphore, uint64_t value, Stream *stream);
Status semaphore_wait(Semaphore *semaphore, uint64_t value, Stream *stream);
Status semaphore_destroy(Semaphore *semaphore);

/* linux/ and windows/ each implement the rest. An import takes a descriptor, but not a Win32 handle. */
Status import_memory(int device, Handle handle, uint64_t size, bool dedicated, bool takes_dma_buf,
                     Import **import);
Status semaphore_import(int device, Handle handle, Semaphore **semaphore);
Status import_let_go(Import *import);
Status semaphore_let_go(Semaphore *semaphore);

void shared_signal(external_semaphore *shared, uint64_t point);

/* Whether `point` is signalled. Either way the signaller can see that it is wanted. */
bool shared_poll(external_semaphore *shared, uint64_t point);

/* NOT_SUPPORTED where devices have none. */
Status device_luid(int device, char luid[8]);
