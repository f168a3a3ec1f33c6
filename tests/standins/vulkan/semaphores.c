/* On a stand-in device every semaphore's state is the layer's. lavapipe only supplies the handle. */
#include "standin.h"

#define OPAQUE_SEMAPHORE VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT

typedef struct {
    Object object;
    Payload *payload, *temporary;
    int fd; /* -1 unless the semaphore is exportable. */
    Consumed consumed;
} Semaphore;

static Payload *new_payload(external_semaphore *state) {
    Payload *payload = malloc(sizeof *payload);
    *payload = (Payload){state, 1};
    return payload;
}

void drop_payload(Payload *payload) {
    if (!payload || __atomic_sub_fetch(&payload->references, 1, __ATOMIC_SEQ_CST)) return;
    external_semaphore_unmap(payload->state);
    free(payload);
}

static void release_semaphore(Object *object) {
    Semaphore *semaphore = (Semaphore *)object;
    drop_payload(semaphore->payload);
    drop_payload(semaphore->temporary);
    close_consumed(&semaphore->consumed);
    if (semaphore->fd >= 0) close(semaphore->fd);
}

static external_semaphore *state_of(VkSemaphore handle) {
    return ((Semaphore *)lookup(SEMAPHORE, ID(handle)))->payload->state;
}

static VkResult CreateSemaphore(VkDevice handle, const VkSemaphoreCreateInfo *info, const VkAllocationCallbacks *allocator,
                                VkSemaphore *out) {
    Device *device = device_of(handle);
    ENTER(device, vkCreateSemaphore);
    if (!device->options.additions) {
        VkResult result = device->CreateSemaphore(handle, info, allocator, out);
        if (result == VK_SUCCESS) track(SEMAPHORE, ID(*out), device, sizeof(Semaphore));
        return result;
    }
    const VkSemaphoreTypeCreateInfo *type = FIND(info->pNext, SEMAPHORE_TYPE_CREATE_INFO);
    const VkExportSemaphoreCreateInfo *export = FIND(info->pNext, EXPORT_SEMAPHORE_CREATE_INFO);
    bool timeline = type && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE;
    bool exportable = export && export->handleTypes;
    if (exportable && (export->handleTypes != OPAQUE_SEMAPHORE || (timeline && device->options.binary_only))) {
        violation("vkCreateSemaphore: this type of semaphore cannot be exported as %#x", export->handleTypes);
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    int fd = external_semaphore_create(timeline ? EXTERNAL_TIMELINE : EXTERNAL_BINARY, timeline ? type->initialValue : 0);
    external_semaphore *state = external_semaphore_map(fd);
    VkSemaphoreCreateInfo bare = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    VkResult result = state ? device->CreateSemaphore(handle, &bare, allocator, out) : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (fd >= 0 && (result != VK_SUCCESS || !exportable)) close(fd);
    if (result != VK_SUCCESS) {
        if (state) external_semaphore_unmap(state);
        return result;
    }
    Semaphore *semaphore = track(SEMAPHORE, ID(*out), device, sizeof *semaphore);
    semaphore->payload = new_payload(state);
    semaphore->fd = exportable ? fd : -1;
    semaphore->object.release = release_semaphore;
    return VK_SUCCESS;
}

static void DestroySemaphore(VkDevice handle, VkSemaphore semaphore, const VkAllocationCallbacks *allocator) {
    forget(SEMAPHORE, ID(semaphore));
    device_of(handle)->DestroySemaphore(handle, semaphore, allocator);
}

/* ---- Descriptors ---- */

static VkResult GetSemaphoreFdKHR(VkDevice handle, const VkSemaphoreGetFdInfoKHR *info, int *fd) {
    Device *device = device_of(handle);
    ENTER(device, vkGetSemaphoreFdKHR);
    if (!device->options.additions) return device->GetSemaphoreFdKHR(handle, info, fd);
    Semaphore *semaphore = lookup(SEMAPHORE, ID(info->semaphore));
    if (info->handleType != OPAQUE_SEMAPHORE || semaphore->fd < 0) {
        violation("vkGetSemaphoreFdKHR: the semaphore was not created for export as handle type %#x", info->handleType);
        return VK_ERROR_TOO_MANY_OBJECTS;
    }
    *fd = fcntl(semaphore->fd, F_DUPFD_CLOEXEC, 0);
    return *fd < 0 ? VK_ERROR_TOO_MANY_OBJECTS : VK_SUCCESS;
}

static const char *import_problem(Device *device, const VkImportSemaphoreFdInfoKHR *info, uint32_t ours, uint32_t theirs) {
    if (info->handleType != OPAQUE_SEMAPHORE) return "an opaque fd is imported as another handle type";
    if (ours != theirs) return "one semaphore is binary and the other a timeline";
    if (ours == EXTERNAL_BINARY) return NULL;
    if (info->flags & VK_SEMAPHORE_IMPORT_TEMPORARY_BIT) return "a timeline cannot be imported temporarily";
    return device->options.binary_only ? "this device cannot import a timeline" : NULL;
}

static VkResult ImportSemaphoreFdKHR(VkDevice handle, const VkImportSemaphoreFdInfoKHR *info) {
    Device *device = device_of(handle);
    ENTER(device, vkImportSemaphoreFdKHR);
    if (!device->options.additions) return device->ImportSemaphoreFdKHR(handle, info);
    Semaphore *semaphore = lookup(SEMAPHORE, ID(info->semaphore));
    external_semaphore *state = is_callers("vkImportSemaphoreFdKHR", info->fd) ? external_semaphore_map(info->fd) : NULL;
    if (!state) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    const char *problem = import_problem(device, info, semaphore->payload->state->type, state->type);
    if (problem) {
        violation("vkImportSemaphoreFdKHR: %s", problem);
        external_semaphore_unmap(state);
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    }
    bool temporary = info->flags & VK_SEMAPHORE_IMPORT_TEMPORARY_BIT;
    Payload **slot = temporary ? &semaphore->temporary : &semaphore->payload;
    drop_payload(*slot);
    *slot = new_payload(state);
    if (!temporary && semaphore->fd >= 0) dup3(info->fd, semaphore->fd, O_CLOEXEC);
    close_consumed(&semaphore->consumed);
    semaphore->consumed = consume(info->fd);
    return VK_SUCCESS;
}

/* ---- On the queue ---- */

static Operation issue(VkSemaphore handle, uint64_t point, bool wait) {
    Semaphore *semaphore = lookup(SEMAPHORE, ID(handle));
    if (!semaphore) {
        violation("vkQueueSubmit: a semaphore does not exist");
        return (Operation){0};
    }
    Payload *payload = semaphore->temporary ? semaphore->temporary : semaphore->payload;
    const char *problem = (wait ? external_semaphore_issue_wait : external_semaphore_issue_signal)(payload->state, &point);
    if (problem) {
        violation("vkQueueSubmit: %s", problem);
        return (Operation){0};
    }
    if (wait && semaphore->temporary)
        semaphore->temporary = NULL; /* Its reference passes to the operation. */
    else
        __atomic_add_fetch(&payload->references, 1, __ATOMIC_SEQ_CST);
    return (Operation){payload, point};
}

Operation issue_wait(VkSemaphore semaphore, uint64_t value) { return issue(semaphore, value, true); }

Operation issue_signal(VkSemaphore semaphore, uint64_t value) { return issue(semaphore, value, false); }

/* ---- On the host ---- */

static VkResult SignalSemaphore(VkDevice handle, const VkSemaphoreSignalInfo *info) {
    Device *device = device_of(handle);
    ENTER(device, vkSignalSemaphore);
    if (!device->options.additions) return device->SignalSemaphore(handle, info);
    external_semaphore *state = state_of(info->semaphore);
    uint64_t point = info->value;
    const char *problem =
        state->type == EXTERNAL_TIMELINE ? external_semaphore_issue_signal(state, &point) : "the semaphore is binary";
    if (problem)
        violation("vkSignalSemaphore: %s", problem);
    else
        external_semaphore_signal(state, point);
    return VK_SUCCESS;
}

static VkResult WaitSemaphores(VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    Device *device = device_of(handle);
    ENTER(device, vkWaitSemaphores);
    if (!device->options.additions) return device->WaitSemaphores(handle, info, timeout);
    bool any = info->flags & VK_SEMAPHORE_WAIT_ANY_BIT;
    for (uint64_t start = external_now_ns();;) {
        uint32_t reached = 0, behind = 0;
        for (uint32_t i = 0; i < info->semaphoreCount; i++) {
            if (external_semaphore_wait(state_of(info->pSemaphores[i]), info->pValues[i], 0))
                reached++;
            else
                behind = i;
        }
        if (reached == info->semaphoreCount || (any && reached)) return VK_SUCCESS;
        uint64_t spent = external_now_ns() - start;
        if (spent >= timeout) return VK_TIMEOUT;
        external_semaphore_wait(state_of(info->pSemaphores[behind]), info->pValues[behind], any ? 200000 : timeout - spent);
    }
}

static VkResult GetSemaphoreCounterValue(VkDevice handle, VkSemaphore semaphore, uint64_t *value) {
    Device *device = device_of(handle);
    if (!device->options.additions) return device->GetSemaphoreCounterValue(handle, semaphore, value);
    *value = external_semaphore_value(state_of(semaphore));
    /* Polling counts as wanting the next value, or a lazy signaller would never get there. */
    external_semaphore_wait(state_of(semaphore), *value + 1, 0);
    return VK_SUCCESS;
}

const Hook semaphore_hooks[] = {
    HOOK(CreateSemaphore),
    HOOK(DestroySemaphore),
    ADDED_HOOK(GetSemaphoreFdKHR, ADDS_SEMAPHORE_FD),
    ADDED_HOOK(ImportSemaphoreFdKHR, ADDS_SEMAPHORE_FD),
    HOOK(SignalSemaphore),
    HOOK(WaitSemaphores),
    HOOK(GetSemaphoreCounterValue),
    {0},
};
