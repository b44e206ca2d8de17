#include <unistd.h>

#include "base/basics.h"

void tine__complain(const char *const *pieces) {
    char line[256] = "tine: ";
    size_t length = strlen(line);
    for (; *pieces; pieces++)
        /* A name that the user chose must not end the line or steer the terminal. */
        for (const char *c = *pieces; *c && length < sizeof line - 1; c++)
            line[length++] = (char)((unsigned char)*c < ' ' ? '?' : *c);
    line[length++] = '\n';
    int saved = errno;
    (void)!write(STDERR_FILENO, line, length);
    errno = saved;
}

void tine__die(const char *call, const char *cause) {
    complain(call, ": ", cause);
    abort();
}
