/* A subscriber written from docs/feed-protocol.md alone. It prints each frame's index and byte sum. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { WELCOME = 1, BELL, ASK, ASK_HOST, SLOT, GONE, REFUSAL, BYE };
struct header { char magic[4]; uint16_t version, type; uint64_t slot, index; };
struct notice { uint64_t slot, index; double time; uint64_t subscribers, ring[16]; };
static struct { struct header header; char body[16384]; } message;
static int connection, board;

/* Gives the message's descriptor, or -1. It exits when the feed ends. */
static int receive(void) {
    union { struct cmsghdr align; char bytes[CMSG_SPACE(sizeof(int))]; } control;
    struct iovec data = {&message, sizeof message - 1};
    struct msghdr whole = {NULL, 0, &data, 1, &control, sizeof control, 0};
    int descriptor = -1;
    memset(&message, 0, sizeof message);
    if (recvmsg(connection, &whole, 0) <= 0 || message.header.version != 1) exit(1);
    if (message.header.type == BYE || message.header.type == REFUSAL) exit(message.header.type != BYE);
    if (CMSG_FIRSTHDR(&whole)) memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&whole)), sizeof descriptor);
    return descriptor;
}

static struct notice read_board(void) {
    struct notice copies[2];
    do {
        if (pread(board, copies, sizeof copies, 0) != sizeof copies) exit(1);
    } while (memcmp(copies, copies + 1, sizeof *copies));
    return copies[0];
}

static int lock(uint64_t slot, short type) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = 4096 + slot, .l_len = 1};
    return fcntl(board, F_OFD_SETLK, &range) == 0;
}

static size_t number(const char *key) { return strtoull(strstr(message.body, key) + strlen(key), NULL, 10); }

static void print_frame(struct notice frame) {
    struct header request = {"XBUF", 1, ASK_HOST, frame.slot, frame.index};
    int memory;
    send(connection, &request, sizeof request, MSG_NOSIGNAL);
    do memory = receive(); while (message.header.type == BELL);
    if (message.header.type != SLOT) return;
    size_t size = number("\"size\":"), sum = 0;
    unsigned char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, memory, 0);
    for (size_t at = number("\"offset\":"); at < size; at++) sum += bytes[at];
    printf("%" PRIu64 " %zu\n", frame.index, sum);
    fflush(stdout);
    munmap(bytes, size);
    close(memory);
}

/* The arguments are the directory and the socket's name. */
int main(int count, char **arguments) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (count != 3 || chdir(arguments[1])) return 1;
    strncpy(address.sun_path, arguments[2], sizeof address.sun_path - 1);
    connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (connect(connection, (struct sockaddr *)&address, sizeof address)) return 1;
    board = receive();
    for (uint64_t unseen = 0;;) {
        struct notice before = read_board();
        if (!before.slot || before.index < unseen) {
            close(receive());
        } else if (lock(before.slot, F_RDLCK)) {
            struct notice frame = read_board();
            if (frame.slot == before.slot) {
                print_frame(frame);
                unseen = frame.index + 1;
            }
            lock(before.slot, F_UNLCK);
        }
    }
}
