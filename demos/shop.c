/* A shop in a flash sale.
 *
 *   shoppers -> "order.placed" -> queue, by customer -> database executor -> "order.paid"
 *   "order.paid" -> mail, SMS and points, each with a queue of its own; and a ring, to the ledger
 */
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <tine.h>
#include <unistd.h>

#include "demo.h"

static const char usage[] =
    "usage: shop [ORDERS]\n"
    "Takes that many orders (default 3000), the middle third of them all at once. Sheds what it\n"
    "has no room for, and checks that every order it accepted was stored, in sequence, and\n"
    "followed by a mail, an SMS and points.\n";

enum { CUSTOMERS = 50, CONNECTIONS = 4, WAITING_ORDERS = 200 };

struct order {
    long number, cents;
    int customer;
};

struct notifier {
    const char *name;
    tine_time takes;
    atomic_long sent;
};

static tine_bus *bus;
static tine_executor *database, *notices;
static tine_ring *sales;
static struct notifier notifiers[] = {
    {"mails", 20 * TINE_MS, 0}, {"texts", 5 * TINE_MS, 0}, {"points", 0, 0}};

static atomic_long accepted, shed, stored, out_of_sequence, queries;
static long cents_accepted, cents_in_ledger;
static struct account {
    long last_order;
    uint64_t last_id;
} accounts[CUSTOMERS]; /* a customer's orders never overlap, so this needs no lock */

static void must(int result, const char *what) {
    if (result < 0) errx(1, "cannot %s: %s", what, strerror(-result));
}

/* It blocks, as a database's client does; and now and then it commits but loses the reply. */
static int store(void *unused, void *raw) {
    (void)unused;
    const tine_message *message = raw;
    const struct order *order = message->data;
    struct account *account = &accounts[order->customer];
    usleep(1000);
    if (account->last_id != message->id) { /* else this is a second attempt */
        out_of_sequence += order->number < account->last_order;
        *account = (struct account){order->number, message->id};
        stored++;
    }
    return ++queries % 50 == 0 && message->attempt == 1 ? -ECONNRESET : 0;
}

static uint64_t customer_of(const tine_message *message, void *unused) {
    (void)unused;
    return (uint64_t)((const struct order *)message->data)->customer;
}

static int fulfil(const tine_message *message, void *unused) {
    (void)unused;
    tine_future *result;
    tine_job job = {.run = store, .arg = (void *)message};
    int error = tine_executor_submit(database, &job, &result, TINE_FOREVER);
    if (!error) error = tine_future_await(result, NULL, TINE_FOREVER);
    tine_future_free(result);
    if (error) return error;
    return tine_bus_publish(bus, "order.paid", message->data, message->size, TINE_FOREVER);
}

static int notify(const char *topic, const void *order, size_t size, void *raw) {
    (void)topic, (void)order, (void)size;
    struct notifier *notifier = raw;
    int error = tine_sleep(notifier->takes);
    notifier->sent += !error;
    return error;
}

static int record_sale(const char *topic, const void *order, size_t size, void *unused) {
    (void)topic, (void)unused;
    tine_span slot;
    int error = tine_ring_claim(sales, 1, &slot, TINE_FOREVER);
    if (error) return error;
    memcpy(slot.items, order, size);
    tine_ring_publish(sales, &slot);
    return 0;
}

static int keep_ledger(void *reader) {
    for (tine_span span; tine_ring_read(reader, SIZE_MAX, &span, TINE_FOREVER) == 0;) {
        const struct order *orders = span.items;
        for (size_t i = 0; i < span.count; i++) cents_in_ledger += orders[i].cents;
        tine_ring_release(reader, &span);
    }
    return 0;
}

static int report(void *orders) {
    printf("%6ld accepted %6ld shed %6ld stored %4zu waiting\n", accepted, shed, stored,
           tine_queue_count(orders).waiting);
    return 0;
}

static int next_order(void *out, void *total, tine_time deadline) {
    (void)deadline;
    static long number;
    bool is_peak = 3 * number / *(long *)total == 1;
    *(struct order *)out = (struct order){number, 500 + number % 97, (int)(number * 7 % CUSTOMERS)};
    number++;
    return is_peak ? 0 : tine_sleep(TINE_MS / 2);
}

static int place(const void *item, void *reporter) {
    const struct order *order = item;
    int result = tine_bus_publish(bus, "order.placed", order, sizeof *order, TINE_FOREVER);
    if (result == -EAGAIN) {
        if (shed++ == 0) tine_service_wake(reporter);
        return 0;
    }
    must(result, "place an order");
    accepted++;
    cents_accepted += order->cents;
    return 0;
}

static tine_queue *open_shop(void) {
    must((bus = tine_bus_new(NULL)) ? 0 : -ENOMEM, "make a bus");
    tine_executor_options bulkhead = {.name = "database", .limit = CONNECTIONS, .on_threads = true};
    must(tine_executor_new(&bulkhead, &database), "reach the database");
    must(tine_executor_new(&(tine_executor_options){.limit = 300}, &notices), "start an executor");

    tine_queue *orders;
    tine_queue_options by_customer = {.capacity = WAITING_ORDERS,
                                      .when_full = TINE_REJECT,
                                      .key = customer_of,
                                      .backoff = 5 * TINE_MS};
    must(tine_queue_new(bus, "order.placed", &by_customer, &orders), "make a queue");
    must(tine_queue_join(orders, &(tine_consumer_options){fulfil, .concurrency = 16}, NULL),
         "join it");

    tine_subscription_options later = {.executor = notices, .concurrency = 100};
    for (int i = 0; i < 3; i++)
        must(tine_bus_subscribe(bus, "order.paid", notify, &notifiers[i], &later, NULL),
             "subscribe");
    must(tine_bus_subscribe(bus, "*.paid", record_sale, NULL, NULL, NULL), "subscribe");
    return orders;
}

static void run_sale(long total) {
    tine_queue *orders = open_shop();
    tine_service *reporter;
    must(tine_service_start(report, orders, &(tine_service_options){.period = 200 * TINE_MS},
                            &reporter),
         "start a service");
    tine_stream *shoppers = tine_stream_from(sizeof(struct order), NULL, next_order, NULL, &total);
    shoppers = tine_stream_take(shoppers, (size_t)total);
    must(tine_stream_for_each(shoppers, place, reporter, TINE_FOREVER), "take orders");
    tine_stream_free(shoppers);

    must(tine_bus_drain(bus, TINE_FOREVER), "finish");
    must(tine_service_stop(reporter, TINE_FOREVER), "stop a service");
    tine_bus_free(bus);
    tine_executor_free(notices);
    tine_executor_free(database);
}

int main(int argc, char **argv) {
    long total = only_number(argc, argv, usage, "ORDERS", 3000, 10000000);
    tine_ring_reader *ledger;
    must(tine_ring_new(sizeof(struct order), NULL, &sales), "make a ring");
    must(tine_ring_add_reader(sales, NULL, 0, &ledger), "read it");
    {
        TINE_SCOPE(scope);
        must(tine_spawn(scope, keep_ledger, ledger), "keep a ledger");
        run_sale(total);
        tine_ring_close(sales);
    }
    tine_ring_free(sales);

    bool is_right = stored == accepted && !out_of_sequence && cents_in_ledger == cents_accepted;
    printf("%ld orders: %ld shed, %ld accepted, %ld stored, %ld out of sequence\n", total, shed,
           accepted, stored, out_of_sequence);
    for (int i = 0; i < 3; i++) {
        printf("%ld %s, ", notifiers[i].sent, notifiers[i].name);
        is_right &= notifiers[i].sent == accepted;
    }
    printf("%ld of %ld cents in the ledger\n", cents_in_ledger, cents_accepted);
    if (!is_right) errx(1, "an accepted order was lost, repeated or out of sequence");
}
