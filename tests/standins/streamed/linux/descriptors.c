#include "descriptors.h"

/* The descriptor stays open until the import ends, to see whether anyone else closes it. */
typedef struct {
    int fd;
    dev_t device;
    ino_t inode;
} OwnedFd;

typedef struct {
    Import import;
    OwnedFd file;
    external_memory description;
} FdImport;

typedef struct {
    Semaphore semaphore;
    OwnedFd file;
} FdSemaphore;

static bool still_open(const OwnedFd *file) {
    struct stat status;
    return file->fd >= 0 && !fstat(file->fd, &status) && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

Status fd_check(int fd) {
    REQUIRE(fcntl(fd, F_GETFD) >= 0, OPERATING_SYSTEM, "descriptor %d is not open", fd);
    EACH(FdImport, import, EXTERNAL_MEMORY)
        REQUIRE(import->file.fd != fd, OPERATING_SYSTEM, "descriptor %d already belongs to the driver", fd);
    EACH(FdSemaphore, semaphore, SEMAPHORE)
        REQUIRE(semaphore->file.fd != fd, OPERATING_SYSTEM, "descriptor %d already belongs to the driver",
                fd);
    return OK;
}

static OwnedFd fd_adopt(int fd) {
    struct stat status = {0};
    fstat(fd, &status);
    return (OwnedFd){fd, status.st_dev, status.st_ino};
}

static Status fd_close(OwnedFd *file) {
    int fd = file->fd;
    bool open = still_open(file);
    file->fd = -1;
    REQUIRE(open || fd < 0, OPERATING_SYSTEM, "descriptor %d was the driver's, but someone else closed it",
            fd);
    if (open) close(fd);
    return OK;
}

Status import_let_go(Import *import) { return fd_close(&((FdImport *)import)->file); }

static void dispose_import(void *self) {
    FdImport *held = self;
    fd_close(&held->file);
    external_memory_unmap(held->import.bytes, &held->description);
}

Status import_memory(int device, Handle handle, uint64_t size, bool dedicated, bool takes_dma_buf,
                     Import **made) {
    if (handle.type != MEMORY_FD) return NOT_SUPPORTED;
    TRY(fd_check(handle.fd));
    external_memory description;
    if (external_memory_inspect(handle.fd, &description) || device != GRAPHICS_DEVICE) return UNKNOWN;
    REQUIRE(takes_dma_buf || description.record.kind == EXTERNAL_OPAQUE, INVALID_VALUE,
            "the descriptor is a dma-buf, not an opaque one");
    TRY(import_check(&description.record, size, dedicated));
    char *bytes = external_memory_map(handle.fd, &description);
    if (!bytes) return OUT_OF_MEMORY;

    FdImport *held = object_new(EXTERNAL_MEMORY, sizeof *held, device, "external_memory");
    held->file = fd_adopt(handle.fd);
    held->description = description;
    Import *import = *made = &held->import;
    import->object.dispose = dispose_import;
    import->record = description.record;
    import->bytes = bytes;
    return OK;
}

Status semaphore_let_go(Semaphore *semaphore) { return fd_close(&((FdSemaphore *)semaphore)->file); }

static void dispose_semaphore(void *self) {
    FdSemaphore *held = self;
    fd_close(&held->file);
    external_semaphore_unmap(held->semaphore.shared);
}

Status semaphore_import(int device, Handle handle, Semaphore **made) {
    bool timeline = handle.type == TIMELINE_FD;
    if (!timeline && handle.type != BINARY_FD) return NOT_SUPPORTED;
    TRY(fd_check(handle.fd));
    external_semaphore *shared = device == GRAPHICS_DEVICE ? external_semaphore_map(handle.fd) : NULL;
    if (!shared) return UNKNOWN;
    if (shared->type != (timeline ? EXTERNAL_TIMELINE : EXTERNAL_BINARY)) {
        external_semaphore_unmap(shared);
        return violation(INVALID_VALUE, "the exporter made a %s semaphore", timeline ? "binary" : "timeline");
    }
    FdSemaphore *held = object_new(SEMAPHORE, sizeof *held, device, "external_semaphore");
    held->file = fd_adopt(handle.fd);
    Semaphore *semaphore = *made = &held->semaphore;
    semaphore->object.dispose = dispose_semaphore;
    semaphore->shared = shared;
    return OK;
}

void shared_signal(external_semaphore *shared, uint64_t point) { external_semaphore_signal(shared, point); }
bool shared_poll(external_semaphore *shared, uint64_t point) { return external_semaphore_wait(shared, point, 0); }

Status device_luid(int device, char luid[8]) { return NOT_SUPPORTED; }
