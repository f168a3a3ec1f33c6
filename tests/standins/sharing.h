/* What the stand-ins agree on about shared semaphores and memory, on Linux and on Windows.
 *
 * Functions that return `const char *` give NULL, or else what is wrong.
 */
#ifndef STANDINS_SHARING_H
#define STANDINS_SHARING_H

#include <stdbool.h>
#include <stdint.h>
#include <vulkan/vulkan_core.h>

/* ---- Semaphores ---------------------------------------------------------------------------------
 *
 * Every operation has two moments. It is *issued* during the API call, which checks the contract and
 * gives a point. It is *carried out* when its queue gets there: external_semaphore_signal or _wait
 * with that point. A binary semaphore counts too: its n-th wait needs its n-th signal.
 */

enum { EXTERNAL_BINARY = 1, EXTERNAL_TIMELINE = 2 };

typedef struct {
    uint64_t magic;
    uint32_t type;
    uint32_t changes; /* The futex word: moves whenever `value` or `wanted` does. */
    uint64_t value;   /* The highest point signalled. */
    uint64_t wanted;  /* The highest point that anyone has waited for. */
    uint64_t signals_issued;
    uint64_t waits_issued;
} external_semaphore;

static inline uint64_t external_semaphore_value(const external_semaphore *semaphore) {
    return __atomic_load_n(&semaphore->value, __ATOMIC_SEQ_CST);
}

/* `*point` holds a timeline's value on entry; for a binary semaphore it is set. A refused operation
 * is not counted and must not be carried out. */
static inline const char *external_semaphore_issue_signal(external_semaphore *semaphore, uint64_t *point) {
    if (semaphore->type == EXTERNAL_TIMELINE) {
        if (*point <= external_semaphore_value(semaphore))
            return "a timeline semaphore is signalled with a value that it has already reached";
        __atomic_add_fetch(&semaphore->signals_issued, 1, __ATOMIC_SEQ_CST);
        return NULL;
    }
    uint64_t waits = __atomic_load_n(&semaphore->waits_issued, __ATOMIC_SEQ_CST);
    if (!__sync_bool_compare_and_swap(&semaphore->signals_issued, waits, waits + 1))
        return "a binary semaphore is signalled twice with no wait in between";
    *point = waits + 1;
    return NULL;
}

static inline const char *external_semaphore_issue_wait(external_semaphore *semaphore, uint64_t *point) {
    if (semaphore->type == EXTERNAL_TIMELINE) {
        __atomic_add_fetch(&semaphore->waits_issued, 1, __ATOMIC_SEQ_CST);
        return NULL;
    }
    uint64_t signals = __atomic_load_n(&semaphore->signals_issued, __ATOMIC_SEQ_CST);
    if (signals == 0 || !__sync_bool_compare_and_swap(&semaphore->waits_issued, signals - 1, signals))
        return "a binary semaphore is waited for with no signal issued for that wait";
    *point = signals;
    return NULL;
}

/* ---- Memory ------------------------------------------------------------------------------------- */

enum { EXTERNAL_OPAQUE = 1, EXTERNAL_DMA_BUF = 2 };
enum { EXTERNAL_DEDICATED_UNKNOWN = 0, EXTERNAL_NOT_DEDICATED = 1, EXTERNAL_DEDICATED = 2 };
enum { EXTERNAL_BY_UNKNOWN = 0, EXTERNAL_BY_VULKAN = 1, EXTERNAL_BY_COMPUTE = 2 };

/* The image last bound by the exporter; all zero if none. lavapipe lays out both tilings in rows. */
typedef struct {
    uint32_t format, tiling; /* VkFormat, VkImageTiling */
    uint32_t width, height, depth, levels, layers;
    uint32_t usage; /* VkImageUsageFlags */
    uint64_t offset, row_pitch, slice_pitch;
} external_image;

/* With no test layer under the exporter, only `kind` and `size` are known; the rest is zero. */
typedef struct {
    uint64_t magic;
    uint32_t kind, exporter, dedicated;
    uint32_t memory_type; /* Meaningful if exporter is EXTERNAL_BY_VULKAN. */
    uint64_t size;        /* The allocation's size. */
    uint8_t device_uuid[16];
    uint64_t buffer_size; /* Of the buffer that a dedicated allocation is for. */
    external_image image;
} external_record;

/* llvmpipe stores an image in whole blocks of 4 x 4 texels, with each row on a cache line. */
static inline uint64_t external_row_count(uint64_t height) { return height ? (height + 3) / 4 * 4 : 1; }

static inline uint64_t external_row_pitch(uint64_t width, uint64_t texel_size) {
    return ((width + 3) / 4 * 4 * texel_size + 63) / 64 * 64;
}

#endif
