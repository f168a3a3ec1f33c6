/* Turns CUDA C++ into a host library, with g++. */
#pragma once

#include "../control.h"

/* Returns the library's path, or null. The caller frees that and `*log`. */
char *compile(const char *source, bool contract, char **log);

/* Adds `more`, which it frees, to `*text`. */
void append(char **text, char *more);

char *format(const char *pattern, ...) __attribute__((format(gnu_printf, 1, 2)));
