/* Stream capture, and the graphs that it makes. */
#include "driver.h"

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    ENTER_STREAM(handle);
    return capture_begin(stream, mode);
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    ENTER_STREAM(handle);
    NOT_NULL(graph);
    return capture_end(stream, (Graph **)graph);
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
    ENTER_INITIALIZED;
    NOT_NULL(status);
    int current = 0;
    Stream *stream;
    if ((uintptr_t)handle <= (uintptr_t)CU_STREAM_PER_THREAD) TRY(current_device(&current));
    TRY(find_stream(handle, current, ANY_DEVICE, &stream));
    return capture_status(stream, (int *)status);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER_INITIALIZED;
    NOT_NULL(mode);
    return capture_exchange_mode((int *)mode);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    ENTER_INITIALIZED;
    NOT_NULL(graph && count);
    REQUIRE(!nodes, NOT_SUPPORTED, "the stand-in only counts nodes");
    *count = graph_size((Graph *)graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    ENTER_CONTEXT;
    NOT_NULL(executable && graph);
    ONLY_FLAGS(flags, 0);
    *executable = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
    ENTER_STREAM(handle);
    NOT_NULL(executable);
    return graph_launch((Graph *)executable, stream);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER_INITIALIZED;
    NOT_NULL(executable);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER_INITIALIZED;
    NOT_NULL(graph);
    graph_destroy((Graph *)graph);
    return CUDA_SUCCESS;
}
