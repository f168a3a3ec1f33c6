#include <stddef.h>

#include "native.h"

const struct conversion *crossbuf_conversions(void) {
    static const struct conversion none[] = {{NULL, NULL}};
    return none;
}
