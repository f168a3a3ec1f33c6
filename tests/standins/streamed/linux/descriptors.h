/* Imports from file descriptors. */
#pragma once

#include "../../external.h"
#include "../core/imports.h"

/* That it is open, and that no import owns it. */
Status fd_check(int fd);
