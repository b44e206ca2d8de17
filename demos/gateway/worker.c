/* Records views. An event can come twice, so the table's key is the event's id. */
#include <inttypes.h>
#include <signal.h>

#include "roles.h"

static int record_view(const tine_message *message, void *database) {
    char id[24], product[24];
    snprintf(id, sizeof id, "%" PRIu64, message->id);
    if (message->size >= sizeof product) return -ENOTRECOVERABLE;
    snprintf(product, sizeof product, "%.*s", (int)message->size, (const char *)message->data);
    return tine_postgres_query(database, "INSERT INTO views VALUES ($1, $2) ON CONFLICT DO NOTHING",
                               2, (const char *[]){id, product}, NULL, tine_in(5 * TINE_SEC));
}

void run_worker(void) {
    tine_signals *stop;
    must(tine_signals_new((int[]){SIGINT, SIGTERM}, 2, &stop), "catch signals");
    tine_postgres *database = open_database();
    tine_amqp *broker = open_broker();
    tine_amqp_consumer_options views = {.queue = "views",
                                        .pattern = "product.viewed",
                                        .handler = record_view,
                                        .ctx = database,
                                        .concurrency = 8,
                                        .handling.attempts = 10};
    must(tine_amqp_consume(broker, &views, NULL, tine_in(30 * TINE_SEC)), "consume");
    puts("consuming");
    fflush(stdout);
    tine_signals_wait(stop, TINE_FOREVER);
    tine_signals_free(stop);
    tine_amqp_free(broker);
    tine_postgres_free(database);
}
