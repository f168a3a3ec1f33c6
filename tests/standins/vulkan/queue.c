/* Submission. A stand-in device has a thread that takes each batch in turn: it waits for the batch's
 * semaphores, runs its commands on lavapipe, and signals. The caller never waits. */
#include "standin.h"

#include <signal.h>

typedef struct Batch {
    struct Batch *next;
    VkQueue queue;
    VkFence fence;
    int delay_ms;
    uint32_t wait_count, command_count, signal_count;
    Operation *waits, *signals;
    VkCommandBuffer *commands;
} Batch;

typedef struct Worker {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    Batch *first, *last; /* `first` stays in the list until it is done. */
    _Atomic bool stopping;
    VkFence done;
} Worker;

static Batch *new_batch(VkQueue queue, uint32_t waits, uint32_t commands, uint32_t signals) {
    Batch *batch = calloc(1, sizeof *batch + (waits + signals) * sizeof(Operation) + commands * sizeof(VkCommandBuffer));
    *batch = (Batch){.queue = queue, .wait_count = waits, .command_count = commands, .signal_count = signals};
    batch->delay_ms = commands ? current_options().delay_ms : 0;
    batch->waits = (Operation *)(batch + 1);
    batch->signals = batch->waits + waits;
    batch->commands = (VkCommandBuffer *)(batch->signals + signals);
    return batch;
}

static void enqueue(Worker *worker, Batch *batch) {
    pthread_mutex_lock(&worker->mutex);
    *(worker->first ? &worker->last->next : &worker->first) = batch;
    worker->last = batch;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->mutex);
}

static void enqueue_fence(Worker *worker, VkQueue queue, VkFence fence) {
    if (!fence) return;
    Batch *batch = new_batch(queue, 0, 0, 0);
    batch->fence = fence;
    enqueue(worker, batch);
}

static void run(Device *device, Batch *batch) {
    Worker *worker = device->worker;
    for (Operation *wait = batch->waits; wait < batch->waits + batch->wait_count; wait++)
        while (wait->payload && !worker->stopping && !external_semaphore_wait(wait->payload->state, wait->point, 50000000)) {}
    if (batch->delay_ms) usleep(batch->delay_ms * 1000);
    if (worker->stopping) return;

    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = batch->command_count,
                           .pCommandBuffers = batch->commands};
    if (batch->command_count && device->QueueSubmit(batch->queue, 1, &submit, worker->done) == VK_SUCCESS) {
        device->WaitForFences(device->handle, 1, &worker->done, VK_TRUE, UINT64_MAX);
        device->ResetFences(device->handle, 1, &worker->done);
    }
    for (Operation *signal = batch->signals; signal < batch->signals + batch->signal_count; signal++) {
        if (!signal->payload) continue;
        if (signal->point <= external_semaphore_value(signal->payload->state))
            violation("vkQueueSubmit: a timeline semaphore was overtaken before its signal ran");
        external_semaphore_signal(signal->payload->state, signal->point);
    }
    if (batch->fence) device->QueueSubmit(batch->queue, 1, &submit, batch->fence);
}

static void *work(void *argument) {
    Device *device = argument;
    Worker *worker = device->worker;
    pthread_mutex_lock(&worker->mutex);
    while (worker->first || !worker->stopping) {
        Batch *batch = worker->first;
        if (!batch) {
            pthread_cond_wait(&worker->changed, &worker->mutex);
            continue;
        }
        pthread_mutex_unlock(&worker->mutex);
        run(device, batch);
        for (uint32_t i = 0; i < batch->wait_count + batch->signal_count; i++) drop_payload(batch->waits[i].payload);
        pthread_mutex_lock(&worker->mutex);
        worker->first = batch->next;
        free(batch);
        pthread_cond_broadcast(&worker->changed);
    }
    pthread_mutex_unlock(&worker->mutex);
    return NULL;
}

VkResult start_worker(Device *device) {
    Worker *worker = calloc(1, sizeof *worker);
    pthread_mutex_init(&worker->mutex, NULL);
    pthread_cond_init(&worker->changed, NULL);
    VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    if (device->CreateFence(device->handle, &info, NULL, &worker->done) == VK_SUCCESS) {
        sigset_t all, before; /* Ctrl-C must reach one of the application's threads. */
        sigfillset(&all);
        sigdelset(&all, SIGSEGV);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        device->worker = worker;
        int error = pthread_create(&worker->thread, NULL, work, device);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (!error) return VK_SUCCESS;
        device->DestroyFence(device->handle, worker->done, NULL);
    }
    device->worker = NULL;
    free(worker);
    return VK_ERROR_INITIALIZATION_FAILED;
}

/* Whatever is still queued is dropped. */
void stop_worker(Device *device) {
    Worker *worker = device->worker;
    pthread_mutex_lock(&worker->mutex);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->mutex);
    pthread_join(worker->thread, NULL);
    device->DestroyFence(device->handle, worker->done, NULL);
    free(worker);
}

static void drain(Worker *worker) {
    if (!worker) return;
    pthread_mutex_lock(&worker->mutex);
    while (worker->first) pthread_cond_wait(&worker->changed, &worker->mutex);
    pthread_mutex_unlock(&worker->mutex);
}

/* ---- Hooks ---- */

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence) {
    Device *device = device_of(queue);
    for (const VkSubmitInfo *submit = submits; submit < submits + count; submit++) {
        for (uint32_t i = 0; i < submit->commandBufferCount; i++) check_ownership(submit->pCommandBuffers[i]);
        if (!device->worker) continue;
        const VkTimelineSemaphoreSubmitInfo *chained = FIND(submit->pNext, TIMELINE_SEMAPHORE_SUBMIT_INFO);
        VkTimelineSemaphoreSubmitInfo values = chained ? *chained : (VkTimelineSemaphoreSubmitInfo){0};
        Batch *batch = new_batch(queue, submit->waitSemaphoreCount, submit->commandBufferCount, submit->signalSemaphoreCount);
        for (uint32_t i = 0; i < batch->wait_count; i++)
            batch->waits[i] = issue_wait(submit->pWaitSemaphores[i],
                                         i < values.waitSemaphoreValueCount ? values.pWaitSemaphoreValues[i] : 0);
        for (uint32_t i = 0; i < batch->command_count; i++) batch->commands[i] = submit->pCommandBuffers[i];
        for (uint32_t i = 0; i < batch->signal_count; i++)
            batch->signals[i] = issue_signal(submit->pSignalSemaphores[i],
                                             i < values.signalSemaphoreValueCount ? values.pSignalSemaphoreValues[i] : 0);
        enqueue(device->worker, batch);
    }
    if (!device->worker) return device->QueueSubmit(queue, count, submits, fence);
    enqueue_fence(device->worker, queue, fence);
    return VK_SUCCESS;
}

static VkResult QueueSubmit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *submits, VkFence fence) {
    Device *device = device_of(queue);
    for (const VkSubmitInfo2 *submit = submits; submit < submits + count; submit++) {
        for (uint32_t i = 0; i < submit->commandBufferInfoCount; i++)
            check_ownership(submit->pCommandBufferInfos[i].commandBuffer);
        if (!device->worker) continue;
        Batch *batch =
            new_batch(queue, submit->waitSemaphoreInfoCount, submit->commandBufferInfoCount, submit->signalSemaphoreInfoCount);
        for (uint32_t i = 0; i < batch->wait_count; i++)
            batch->waits[i] = issue_wait(submit->pWaitSemaphoreInfos[i].semaphore, submit->pWaitSemaphoreInfos[i].value);
        for (uint32_t i = 0; i < batch->command_count; i++) batch->commands[i] = submit->pCommandBufferInfos[i].commandBuffer;
        for (uint32_t i = 0; i < batch->signal_count; i++)
            batch->signals[i] = issue_signal(submit->pSignalSemaphoreInfos[i].semaphore, submit->pSignalSemaphoreInfos[i].value);
        enqueue(device->worker, batch);
    }
    if (!device->worker) return device->QueueSubmit2(queue, count, submits, fence);
    enqueue_fence(device->worker, queue, fence);
    return VK_SUCCESS;
}

static VkResult QueueWaitIdle(VkQueue queue) {
    Device *device = device_of(queue);
    ENTER(device, vkQueueWaitIdle);
    drain(device->worker);
    return device->QueueWaitIdle(queue);
}

static VkResult DeviceWaitIdle(VkDevice handle) {
    Device *device = device_of(handle);
    ENTER(device, vkDeviceWaitIdle);
    drain(device->worker);
    return device->DeviceWaitIdle(handle);
}

static VkResult CreateFence(VkDevice handle, const VkFenceCreateInfo *info, const VkAllocationCallbacks *allocator,
                            VkFence *fence) {
    Device *device = device_of(handle);
    ENTER(device, vkCreateFence);
    VkResult result = device->CreateFence(handle, info, allocator, fence);
    if (result == VK_SUCCESS) track(FENCE, ID(*fence), device, sizeof(Object));
    return result;
}

static void DestroyFence(VkDevice handle, VkFence fence, const VkAllocationCallbacks *allocator) {
    forget(FENCE, ID(fence));
    device_of(handle)->DestroyFence(handle, fence, allocator);
}

static VkResult WaitForFences(VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout) {
    Device *device = device_of(handle);
    ENTER(device, vkWaitForFences);
    return device->WaitForFences(handle, count, fences, all, timeout);
}

static VkResult GetFenceStatus(VkDevice handle, VkFence fence) {
    Device *device = device_of(handle);
    ENTER(device, vkGetFenceStatus);
    return device->GetFenceStatus(handle, fence);
}

const Hook queue_hooks[] = {
    HOOK(QueueSubmit), HOOK(QueueSubmit2), HOOK(QueueWaitIdle), HOOK(DeviceWaitIdle), HOOK(CreateFence),
    HOOK(DestroyFence), HOOK(WaitForFences), HOOK(GetFenceStatus), {0},
};
