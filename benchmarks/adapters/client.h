/* One server's client. Each file here has it in two forms: through tine's adapter, with a coroutine
 * for each caller; and with ON_THREADS, blocking, with a thread for each. */
#ifndef ADAPTERS_CLIENT_H
#define ADAPTERS_CLIENT_H

#include "timing.h"

struct client {
    void (*open)(int callers);
    void *(*begin)(void);       /* makes what one caller keeps; may be NULL */
    bool (*call)(void *caller); /* one request and its reply; returns whether that was right */
    void (*end)(void *caller);  /* may be NULL */
    void (*close)(void);
};

extern const struct client amqp_client, curl_client, postgres_client, redis_client;

/* Such as POSTGRES_URL, from demos/servers.sh. Without it the case is not offered. */
const char *server_setting(const char *name);

#endif
