/* The identity that lets the stand-in pass for the same GPU as Mesa's software drivers. */
#pragma once

#include "../control.h"

/* Leaves `uuid` alone if neither lavapipe nor a current GL context can be asked. */
void mesa_uuid(unsigned char uuid[16]);
