/* Waits for the first of several sends, receives, futures and descriptors. */
#ifndef TINE_SELECT_H
#define TINE_SELECT_H

#include "channel.h"
#include "future.h"

#define TINE_MAX_CASES 256

/* Made by the functions below. All-zero, or a NULL channel, is a case that is never ready. */
typedef struct tine_case {
    void *opaque[3];
    int result; /* of the chosen case: what the call that it stands for would have returned */
} tine_case;

TINE__API tine_case tine_case_send(tine_chan *chan, const void *item);
TINE__API tine_case tine_case_recv(tine_chan *chan, void *item);
TINE__API tine_case tine_case_await(tine_future *future, void *value);

/* As tine_fd_wait, for the file that `fd` names now. */
TINE__API tine_case tine_case_fd(int fd, int events);

/* Carries out exactly one case, chosen at random among those that are ready. May wait.
 * Returns its index, -EINVAL (too many cases), -ETIMEDOUT or -ECANCELED. */
TINE__API int tine_select(tine_case *cases, size_t count, tine_time deadline);

#endif
