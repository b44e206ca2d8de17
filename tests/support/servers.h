/* For tests that run inside demos/servers.sh. */
#ifndef TESTS_SERVERS_H
#define TESTS_SERVERS_H

#include "support/flow.h"

/* Such as POSTGRES_URL. */
static inline const char *server_setting(const char *name) {
    const char *value = getenv(name);
    if (!value) check_failed("this test needs servers: ./run test all", __FILE__, __LINE__);
    return value;
}

/* `action` is kill, start, pause or resume. It has taken effect on return. */
static inline void control_server(const char *action, const char *server) {
    char script[4096];
    snprintf(script, sizeof script, "%s/demos/servers.sh", server_setting("SOURCE"));
    TINE_SHIELD;
    pid_t child = tine_child_start((const char *[]){script, action, server, NULL}, NULL);
    CHECK(child > 0);
    OK(tine_child_wait(child, ALWAYS));
}

#endif
