/* Ownership of imported descriptors. The number stays open until its object is released, as on Intel's
 * driver, but names a unique empty file: any later use of it fails, and closing it shows. */
#include "standin.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOKEN "owned by the OpenCL stand-in"

static uint64_t token_inode(int fd) {
    char path[40], target[80] = "";
    struct stat status;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (readlink(path, target, sizeof target - 1) < 0 || !strstr(target, TOKEN) || fstat(fd, &status)) return 0;
    return status.st_ino;
}

bool descriptor_usable(const char *call, int fd) {
    if (fcntl(fd, F_GETFD) < 0) violation(call, "descriptor %d is not open", fd);
    else if (token_inode(fd)) violation(call, "descriptor %d already belongs to the driver", fd);
    else return true;
    return false;
}

descriptor descriptor_take(int fd) {
    int token = memfd_create(TOKEN, MFD_CLOEXEC);
    if (token < 0 || dup3(token, fd, O_CLOEXEC) < 0) abort();
    close(token);
    return (descriptor){fd, token_inode(fd)};
}

void descriptor_close(descriptor *descriptor, const char *call) {
    if (!descriptor->inode) return;
    if (token_inode(descriptor->fd) == descriptor->inode) close(descriptor->fd);
    else violation(call, "the application closed descriptor %d, which belonged to the driver", descriptor->fd);
    descriptor->inode = 0;
}
