/* The application as a program of its own, obeying requests on the socket that is its standard input.
 *
 * Usage: peer API_VERSION DEVICE_NAME EXTENSIONS FEATURES
 *
 * A request and a reply are each one Message, with at most one descriptor, and then `length` bytes. */
#include "application.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    DESCRIBE, CREATE, DESTROY, EXPORT, SUBMIT, FINISH, CREATE_SEMAPHORE, DESTROY_SEMAPHORE, IMPORT_SEMAPHORE,
    EXPORT_SEMAPHORE, SIGNAL, WAIT, VALUE
};

typedef struct {
    int64_t code; /* The command, or the VkResult. */
    uint64_t length;
    uint64_t words[3];
} Message;

typedef struct {
    Message message;
    int fd;
    char *bytes;
} Parcel;

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Control;

static bool receive(Parcel *parcel) {
    Control control;
    struct iovec part = {&parcel->message, sizeof parcel->message};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(STDIN_FILENO, &header, MSG_WAITALL) != (ssize_t)part.iov_len) return false;
    parcel->fd = -1;
    if (CMSG_FIRSTHDR(&header)) memcpy(&parcel->fd, CMSG_DATA(&control.header), sizeof(int));
    uint64_t length = parcel->message.length;
    parcel->bytes = malloc(length + 1);
    return !length || recv(STDIN_FILENO, parcel->bytes, length, MSG_WAITALL) == (ssize_t)length;
}

static bool answer(Parcel *parcel) {
    Control control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &parcel->fd, sizeof(int));
    struct iovec parts[] = {{&parcel->message, sizeof parcel->message}, {parcel->bytes, parcel->message.length}};
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = 2};
    if (parcel->fd >= 0) {
        header.msg_control = &control;
        header.msg_controllen = sizeof control;
    }
    return sendmsg(STDIN_FILENO, &header, MSG_NOSIGNAL) == (ssize_t)(parts[0].iov_len + parts[1].iov_len);
}

static void *reserve(Parcel *reply, uint64_t length) {
    reply->message.length = length;
    return reply->bytes = calloc(1, length + 1);
}

/* Sets request->fd to -1 once the driver has taken it. */
static VkResult obey(const Handles *handles, Parcel *request, Parcel *reply) {
    const uint64_t *words = request->message.words;
    uint64_t *out = reply->message.words;
    VkSemaphore semaphore = (VkSemaphore)words[0];
    VkResult result;
    switch (request->message.code) {
    case DESCRIBE: app_describe(handles, reserve(reply, sizeof(Description))); return VK_SUCCESS;
    case CREATE:
        ((Recipe *)request->bytes)->fd = request->fd;
        result = app_create(handles, (Recipe *)request->bytes, reserve(reply, sizeof(Created)));
        if (((Created *)reply->bytes)->fd_taken) request->fd = -1;
        return result;
    case DESTROY: app_destroy(handles, (Created *)request->bytes); return VK_SUCCESS;
    case EXPORT: return app_export(handles, (VkDeviceMemory)words[0], (uint32_t)words[1], &reply->fd);
    case SUBMIT: return app_submit(handles, (Transfer *)request->bytes, request->bytes + sizeof(Transfer), (Job **)out);
    case FINISH: return app_finish((Job *)words[0], words[1], reserve(reply, words[2]));
    case CREATE_SEMAPHORE: return app_create_semaphore(handles, words[0], words[1], words[2], (VkSemaphore *)out);
    case DESTROY_SEMAPHORE: app_destroy_semaphore(handles, semaphore); return VK_SUCCESS;
    case IMPORT_SEMAPHORE:
        result = app_import_semaphore(handles, semaphore, request->fd);
        if (result == VK_SUCCESS) request->fd = -1;
        return result;
    case EXPORT_SEMAPHORE: return app_export_semaphore(handles, semaphore, &reply->fd);
    case SIGNAL: return app_signal(handles, semaphore, words[1]);
    case WAIT: return app_wait(handles, semaphore, words[1], words[2]);
    case VALUE: return app_value(handles, semaphore, out);
    default: return VK_ERROR_UNKNOWN;
    }
}

int main(int count, char **arguments) {
    if (count != 5) return 2;
    Handles handles;
    Parcel opened = {.fd = -1};
    opened.message.code = app_open((uint32_t)atoi(arguments[1]), arguments[2], arguments[3], arguments[4], &handles);
    if (!answer(&opened) || opened.message.code != VK_SUCCESS) return 1;

    for (Parcel request; receive(&request);) {
        Parcel reply = {.fd = -1};
        reply.message.code = obey(&handles, &request, &reply);
        if (!answer(&reply)) return 1;
        if (request.fd >= 0) close(request.fd);
        if (reply.fd >= 0) close(reply.fd);
        free(request.bytes);
        free(reply.bytes);
    }
    app_close(&handles);
    return 0;
}
