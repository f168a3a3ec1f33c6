/* Stream capture. A call that a capture forbids is a violation, and invalidates that capture. */
#pragma once

#include "queues.h"

/* CUDA and HIP give these the same numbers. */
enum { MODE_GLOBAL, MODE_THREAD_LOCAL, MODE_RELAXED };
enum { NOT_CAPTURING, CAPTURING, INVALIDATED };
enum { CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901, CAPTURE_IMPLICIT = 906, CAPTURED_EVENT = 907 };

/* The work that was captured. It can be launched once, and is its own executable graph. */
typedef struct Graph Graph;

Status capture_begin(Stream *stream, int mode);
Status capture_end(Stream *stream, Graph **graph);
Status capture_status(Stream *stream, int *status);
Status capture_exchange_mode(int *mode);

/* Every entry point asks the first, and one that takes a stream the second too. */
Status capture_allows_call(void);
Status capture_allows_stream(Stream *stream);

/* Invalidates the stream's capture, if it has one, and then returns `status`. */
Status capture_spoil(Stream *stream, Status status, const char *why);

/* Whether the work went into a graph, and so must not be queued. */
bool capture_takes(Work *work, Stream *stream);

size_t graph_size(Graph *graph);
Status graph_launch(Graph *graph, Stream *stream);
void graph_destroy(Graph *graph);
