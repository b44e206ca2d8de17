#include <stdio.h>

#include "base/basics.h"

void tine__die(const char *call, const char *cause) {
    fprintf(stderr, "tine: %s: %s\n", call, cause);
    abort();
}
