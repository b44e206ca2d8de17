#include "os/system.h"

#include <pthread.h>
#include <unistd.h>

/* Never inlined, so that a migrating coroutine cannot keep the address of errno across a wait. */
OUT_OF_LINE struct system_entry tine__enter_system(void) {
    struct system_entry entry = {.error_number = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &entry.cancellation);
    return entry;
}

OUT_OF_LINE ssize_t tine__leave_system(struct system_entry entry, ssize_t result) {
    if (result == -1) result = -errno;
    if (entry.cancellation != PTHREAD_CANCEL_DISABLE)
        pthread_setcancelstate(entry.cancellation, NULL);
    errno = entry.error_number;
    return result;
}

int tine__close(int fd) {
    int result = (int)SYSTEM_ONCE(close(fd));
    return result == -EINTR ? 0 : result;
}
