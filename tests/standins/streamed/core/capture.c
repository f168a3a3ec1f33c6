#include "capture.h"

#include <stdlib.h>
#include <string.h>

struct Graph {
    Work *first_work, *last_work;
    bool launched;
    /* The rest describes the capture, while it lasts. */
    Stream *stream;
    int mode, status;
    const void *thread;
    Graph *next;
};

static Graph *captures;
/* Its address tells threads apart. */
static __thread int thread_mode;

static Graph *capture_of(Stream *stream) {
    Graph *capture = captures;
    while (capture && capture->stream != stream) capture = capture->next;
    return capture;
}

/* The capture that the legacy stream would have to wait for. */
static Graph *blocking_capture(Stream *stream) {
    for (Graph *capture = stream->legacy ? captures : NULL; capture; capture = capture->next)
        if (capture->stream->blocking && capture->stream->object.device == stream->object.device) return capture;
    return NULL;
}

static Status invalidate(Graph *capture, Status status, const char *why) {
    capture->status = INVALIDATED;
    return violation(status, "%s, and the capture is invalid", why);
}

Status capture_spoil(Stream *stream, Status status, const char *why) {
    Graph *capture = capture_of(stream);
    return capture ? invalidate(capture, status, why) : OK;
}

static bool call_has(const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strstr(current_call, words[i])) return true;
    return false;
}

#define CALL_HAS(...) call_has((const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__})))

static bool binds_this_thread(Graph *capture) {
    if (thread_mode == MODE_RELAXED || capture->mode == MODE_RELAXED) return false;
    return capture->thread == &thread_mode || (thread_mode == MODE_GLOBAL && capture->mode == MODE_GLOBAL);
}

Status capture_allows_call(void) {
    if (!captures) return OK;
    bool whole_device = CALL_HAS("CtxSynchronize", "DeviceSynchronize");
    /* Neither vendor lists its unsafe calls, so these are all that make, free or wait for something. */
    bool unsafe = CALL_HAS("Alloc", "Malloc", "Free", "egister", "Import", "External", "MemCreate", "MemMap",
                           "MemUnmap", "MemRelease", "Array3D", "ArrayDestroy", "SurfObject", "ModuleLoad",
                           "Query", "Synchronize") &&
                  !CALL_HAS("Async");
    Status status = OK;
    for (Graph *capture = captures; capture; capture = capture->next)
        if (whole_device || (unsafe && binds_this_thread(capture)))
            status = invalidate(capture, CAPTURE_UNSUPPORTED, "a stream is capturing");
    return status;
}

Status capture_allows_stream(Stream *stream) {
    if (!captures || CALL_HAS("Capture", "Capturing", "StreamGet")) return OK;
    Graph *capture = blocking_capture(stream);
    if (capture) return invalidate(capture, CAPTURE_IMPLICIT, "the legacy stream would wait for a capture");
    if (CALL_HAS("Launch", "Memcpy", "Memset")) return OK;
    return capture_spoil(stream, CAPTURE_UNSUPPORTED, "only kernels, copies and fills are captured here");
}

Status capture_begin(Stream *stream, int mode) {
    REQUIRE(!stream->legacy, CAPTURE_UNSUPPORTED, "the legacy stream cannot capture");
    REQUIRE(!capture_of(stream), ILLEGAL_STATE, "the stream is capturing already");
    Graph *capture = calloc(1, sizeof *capture);
    if (!capture) abort();
    *capture = (Graph){
        .stream = retain(stream), .mode = mode, .status = CAPTURING, .thread = &thread_mode, .next = captures};
    captures = capture;
    return OK;
}

Status capture_end(Stream *stream, Graph **graph) {
    Graph *capture = capture_of(stream), **link = &captures;
    REQUIRE(capture, ILLEGAL_STATE, "the stream is not capturing");
    while (*link != capture) link = &(*link)->next;
    *link = capture->next;
    release(stream);
    *graph = capture->status == CAPTURING ? capture : NULL;
    if (*graph) return OK;
    graph_destroy(capture);
    return CAPTURE_INVALIDATED;
}

Status capture_status(Stream *stream, int *status) {
    Graph *capture = capture_of(stream);
    *status = capture ? capture->status : NOT_CAPTURING;
    return blocking_capture(stream) ? CAPTURE_IMPLICIT : OK;
}

Status capture_exchange_mode(int *mode) {
    REQUIRE(*mode >= MODE_GLOBAL && *mode <= MODE_RELAXED, INVALID_VALUE, "%d is not a capture mode", *mode);
    int previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return OK;
}

bool capture_takes(Work *work, Stream *stream) {
    Graph *graph = capture_of(stream);
    if (!graph) return false;
    *(graph->first_work ? &graph->last_work->next : &graph->first_work) = work;
    graph->last_work = work;
    return true;
}

size_t graph_size(Graph *graph) {
    size_t size = 0;
    for (Work *work = graph->first_work; work; work = work->next) size++;
    return size;
}

static Work *take_first(Graph *graph) {
    Work *work = graph->first_work;
    if (!work) return NULL;
    graph->first_work = work->next;
    work->next = NULL;
    return work;
}

Status graph_launch(Graph *graph, Stream *stream) {
    REQUIRE(!graph->launched, NOT_SUPPORTED, "the stand-in launches a graph once");
    graph->launched = true;
    for (Work *work; (work = take_first(graph));) work_submit(work, stream);
    return OK;
}

void graph_destroy(Graph *graph) {
    for (Work *work; (work = take_first(graph));) work_free(work);
    free(graph);
}
