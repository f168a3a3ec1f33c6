#include "../system.h"

#include <string.h>
#include <windows.h>

/* Wine's way to start a program of Linux's. It returns the exit status. */
typedef LONG WINAPI Spawn(const char *const *command, int wait);

extern IMAGE_DOS_HEADER __ImageBase;

/* It is recursive, since a wait may run another API's queue, which may ask for this one's work in turn. */
static CRITICAL_SECTION mutex;

__attribute__((constructor(101))) static void make_lock(void) { InitializeCriticalSection(&mutex); }

void lock(void) { EnterCriticalSection(&mutex); }
void unlock(void) { LeaveCriticalSection(&mutex); }
void on_fork(void (*in_child)(void)) {}

void nap(void) {
    unlock();
    Sleep(1);
    lock();
}

int64_t milliseconds(void) { return GetTickCount64(); }

void *bytes_allocate(size_t size) { return malloc(size); }
void *pages_reserve(size_t size) { return VirtualAlloc(NULL, size, MEM_RESERVE, PAGE_NOACCESS); }
void *pages_allocate(size_t size) { return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }
void pages_free(void *pages, size_t size) { VirtualFree(pages, 0, MEM_RELEASE); }

bool pages_exist(void *pages, size_t size) {
    MEMORY_BASIC_INFORMATION region;
    for (char *at = pages; at < (char *)pages + size; at += region.RegionSize)
        if (!VirtualQuery(at, &region, sizeof region) || region.State != MEM_COMMIT) return false;
    return true;
}

void *library_open(const char *path) {
    char full[MAX_PATH];
    return GetFullPathNameA(path, sizeof full, full, NULL) ? LoadLibraryA(full) : NULL;
}

void *library_symbol(void *library, const char *name) { return GetProcAddress(library, name); }
void library_close(void *library) { FreeLibrary(library); }
void *own_library(void) { return &__ImageBase; }

/* Wine's drive Z: is the root of Linux's files. */
char *own_folder(void) {
    char path[MAX_PATH];
    GetModuleFileNameA(own_library(), path, sizeof path);
    *strrchr(path, '\\') = 0;
    for (char *at = path; (at = strchr(at, '\\'));) *at = '/';
    return strdup(path + strlen("Z:"));
}

bool run_program(const char *const *command) {
    Spawn *spawn = library_symbol(GetModuleHandleA("ntdll.dll"), "__wine_unix_spawnvp");
    return !spawn(command, true);
}
