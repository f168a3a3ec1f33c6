/* Turns CUDA C++ into a host library, with g++. */
#pragma once

#include "../control.h"

/* Returns the library's path, or null. The caller frees that and `*log`. */
char *compile(const char *source, bool contract, char **log);

char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
