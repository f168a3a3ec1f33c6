/* Memory and semaphores that other APIs exported. A successful import owns its descriptor. */
#pragma once

#include "../../external.h"
#include "memory.h"

/* The descriptor stays open until the import ends, to see whether anyone else closes it. */
typedef struct {
    int fd;
    dev_t device;
    ino_t inode;
} OwnedFd;

typedef struct {
    Object object;
    OwnedFd file;
    external_memory description;
    char *bytes;
} Import;

typedef struct {
    Object object;
    unsigned level_count;
    void *levels[MAX_LEVELS]; /* Handles of arrays. */
} Mipmap;

typedef struct {
    Object object;
    OwnedFd file;
    external_semaphore *shared;
} Semaphore;

Status fd_check(int fd);
OwnedFd fd_adopt(int fd);
Status fd_close(OwnedFd *file);

Status import_memory(int device, int fd, uint64_t size, bool dedicated, bool takes_dma_buf,
                     Import **import);
Status import_buffer(Import *import, uint64_t offset, uint64_t size, Memory **buffer);
Status import_image(Import *import, uint64_t offset, Shape shape, unsigned levels, bool color_target,
                    Mipmap **mipmap);
Status import_destroy(Import *import);

Status mipmap_level(Mipmap *mipmap, unsigned level, Memory **array);
Status mipmap_destroy(Mipmap *mipmap);

Status semaphore_import(int device, int fd, bool timeline, Semaphore **semaphore);
Status semaphore_signal(Semaphore *semaphore, uint64_t value, Stream *stream);
Status semaphore_wait(Semaphore *semaphore, uint64_t value, Stream *stream);
Status semaphore_destroy(Semaphore *semaphore);
