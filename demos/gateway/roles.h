/* The processes of the gateway demo. Each runs until SIGTERM or SIGINT. */
#ifndef GATEWAY_ROLES_H
#define GATEWAY_ROLES_H

#include <stdio.h>
#include <tine/adapters/amqp.h>
#include <tine/adapters/curl.h>
#include <tine/adapters/postgres.h>

#define EXCHANGE "gateway"
#define PRODUCTS 1000
#define UPSTREAM_DELAY_MS 100

/* These two first print "listening on port N". */
void run_front(int port, int price_port, int stock_port);
void run_upstream(void);

/* It first prints a line, once it consumes. */
void run_worker(void);

/* The rest are in clients.c, and all but the last exit with a message if they fail. */
void must(int result, const char *what);
const char *setting(const char *name);
tine_postgres *open_database(void);
tine_amqp *open_broker(void);

/* GETs a line of text from that port of loopback; `number` ends the URL. Returns 0 or -errno. */
int get_text(tine_curl *client, int port, const char *path, long number, char *text, size_t size,
             tine_time deadline);

#endif
