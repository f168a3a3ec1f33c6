/* Stream capture, and the graphs that it makes. */
#include "runtime.h"

API(hipStreamBeginCapture, (hipStream_t handle, hipStreamCaptureMode mode), (handle, mode)) {
    ON_STREAM(handle);
    return capture_begin(stream, mode);
}

API(hipStreamEndCapture, (hipStream_t handle, hipGraph_t *graph), (handle, graph)) {
    ON_STREAM(handle);
    return capture_end(stream, (Graph **)graph);
}

API(hipStreamIsCapturing, (hipStream_t handle, hipStreamCaptureStatus *out), (handle, out)) {
    bool usual = (uintptr_t)handle <= (uintptr_t)hipStreamPerThread;
    Stream *stream = object_find(STREAM, handle);
    if (usual) TRY(find_stream(handle, &stream));
    return stream ? capture_status(stream, (int *)out) : hipErrorContextIsDestroyed;
}

API(hipThreadExchangeStreamCaptureMode, (hipStreamCaptureMode *mode), (mode)) {
    return capture_exchange_mode((int *)mode);
}

API(hipGraphGetNodes, (hipGraph_t graph, hipGraphNode_t *nodes, size_t *count), (graph, nodes, count)) {
    REQUIRE(!nodes, NOT_SUPPORTED, "the stand-in only counts nodes");
    return *count = graph_size((Graph *)graph), OK;
}

API(hipGraphInstantiateWithFlags, (hipGraphExec_t *executable, hipGraph_t graph, unsigned long long flags),
    (executable, graph, flags)) {
    ONLY_FLAGS(flags, 0);
    return *executable = (hipGraphExec_t)graph, OK;
}

API(hipGraphLaunch, (hipGraphExec_t executable, hipStream_t handle), (executable, handle)) {
    ON_STREAM(handle);
    return graph_launch((Graph *)executable, stream);
}

API(hipGraphExecDestroy, (hipGraphExec_t executable), (executable)) {
    NOT_NULL(executable);
    return OK;
}

API(hipGraphDestroy, (hipGraph_t graph), (graph)) { return graph_destroy((Graph *)graph), OK; }
