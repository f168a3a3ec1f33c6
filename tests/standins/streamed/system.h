/* What the stand-ins need of the operating system. linux/ and windows/ each implement it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One lock guards every structure of the library. */
void lock(void);
void unlock(void);

/* Gives the lock up for a moment. */
void nap(void);
int64_t milliseconds(void);

/* Calls `step` under the lock whenever another API may be waiting for it, until it returns true. */
void keep_calling(bool (*step)(void));
void on_fork(void (*in_child)(void));

/* For `free`. Linux aligns it as a device would, to 256 bytes, and Windows only to 16. */
void *bytes_allocate(size_t size);

/* Addresses that nobody may touch. This and pages_allocate give null on failure. */
void *pages_reserve(size_t size);
void *pages_allocate(size_t size);
void pages_free(void *pages, size_t size);
bool pages_exist(void *pages, size_t size);

void *library_open(const char *path);
void *library_symbol(void *library, const char *name);
void library_close(void *library);

/* The library that this code is in, and its folder as Linux names it, which the caller frees. */
void *own_library(void);
char *own_folder(void);

/* Runs a program of Linux's, and says whether it succeeded. */
bool run_program(const char *const *command);
