/* The gateway itself. No step of a request holds a worker, and one deadline covers them all. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <tine/adapters/redis.h>

#include "http.h"
#include "roles.h"

#define PATIENCE (2 * TINE_SEC)
#define CACHES_SHARE (200 * TINE_MS)

static tine_curl *rpc;
static tine_redis *cache;
static tine_postgres *database;
static tine_executor *bulkhead;
static tine_amqp *broker;
static int upstream_ports[2];

struct page {
    long number;
    char id[24], name[32], price[24], stock[24];
    const char *source;
    tine_time deadline;
};

static int get_price(void *raw) {
    struct page *page = raw;
    return get_text(rpc, upstream_ports[0], "/price?id=", page->number, page->price,
                    sizeof page->price, page->deadline);
}

static int get_stock(void *raw) {
    struct page *page = raw;
    return get_text(rpc, upstream_ports[1], "/stock?id=", page->number, page->stock,
                    sizeof page->stock, page->deadline);
}

/* A job can outlast a request that has given up, so it has a copy of what it needs. */
struct question {
    const char *sql;
    char id[24];
    tine_time deadline;
};

static void discard_question(void *question, int why) {
    (void)why;
    free(question);
}

static int ask(void *answer, void *raw) {
    struct question *question = raw;
    PGresult *result;
    int error = tine_postgres_query(database, question->sql, 1, (const char *[]){question->id},
                                    &result, question->deadline);
    if (!error && !PQntuples(result)) error = -ENOENT;
    if (!error) snprintf(answer, sizeof((struct page *)NULL)->name, "%s", PQgetvalue(result, 0, 0));
    PQclear(result);
    free(question);
    return error;
}

static int ask_database(struct page *page, const char *sql) {
    struct question *question = malloc(sizeof *question);
    if (!question) return -ENOMEM;
    *question = (struct question){sql, .deadline = page->deadline};
    memcpy(question->id, page->id, sizeof page->id);
    tine_future *answer;
    tine_job job = {ask, question, sizeof page->name, .discard = discard_question};
    int error = tine_executor_submit(bulkhead, &job, &answer, page->deadline);
    if (error) return free(question), error;
    error = tine_future_await(answer, page->name, page->deadline);
    tine_future_cancel(answer);
    tine_future_await(answer, NULL, TINE_NO_WAIT);
    tine_future_free(answer);
    return error;
}

/* A cache that is down only makes it slower. */
static int get_name(void *raw) {
    struct page *page = raw;
    redisReply *reply;
    bool is_cached =
        tine_redis_call(cache, TINE_REDIS("GET", page->id), &reply, tine_in(CACHES_SHARE)) == 0 &&
        reply->type == REDIS_REPLY_STRING;
    if (is_cached) snprintf(page->name, sizeof page->name, "%s", reply->str);
    freeReplyObject(reply);
    page->source = is_cached ? "cache" : "database";
    int error = is_cached ? 0 : ask_database(page, "SELECT name FROM products WHERE id = $1");
    if (!error && !is_cached)
        tine_redis_call(cache, TINE_REDIS("SET", page->id, page->name, "EX", "60"), NULL,
                        tine_in(CACHES_SHARE));
    return error;
}

static int fill(struct page *page) {
    TINE_SCOPE(steps); /* the first failure cancels the others */
    int error = tine_spawn(steps, get_price, page);
    if (!error) error = tine_spawn(steps, get_stock, page);
    if (!error) error = tine_spawn(steps, get_name, page);
    return error ? error : tine_scope_wait(steps, TINE_FOREVER);
}

static struct http_response failure(int error) {
    int status = error == -ENOENT ? 404 : error == -EAGAIN ? 503 : error == -ETIMEDOUT ? 504 : 502;
    return http_text(status, "%s\n", strerror(-error));
}

static struct http_response route(const struct http_request *request) {
    long id = http_number(request, "id", 1, INT_MAX),
         visit = http_number(request, "visit", 0, LONG_MAX);
    if (id < 0 || visit < 0) return http_text(400, "id and visit must be whole numbers\n");
    struct page page = {id, .deadline = tine_in(PATIENCE)};
    snprintf(page.id, sizeof page.id, "%ld", id);
    if (http_path_is(request, "/views")) {
        int error = ask_database(&page, "SELECT count(*) FROM views WHERE product = $1");
        return error ? failure(error) : http_text(200, "%s\n", page.name);
    }
    if (!http_path_is(request, "/product")) return http_text(404, "there is no such page\n");
    int error = fill(&page);
    tine_message event = {"product.viewed", page.id, strlen(page.id), .id = (uint64_t)visit};
    if (!error) error = tine_amqp_publish(broker, &event, page.deadline);
    return error ? failure(error)
                 : http_text(200, "%s: %s cents, %s in stock (from the %s)\n", page.name,
                             page.price, page.stock, page.source);
}

void run_front(int port, int price_port, int stock_port) {
    upstream_ports[0] = price_port;
    upstream_ports[1] = stock_port;
    tine_redis_options redis = {.port = (int)strtol(setting("REDIS_PORT"), NULL, 10),
                                .password = getenv("REDIS_PASSWORD")};
    tine_executor_options bounds = {"database", .limit = 8, .capacity = 256,
                                    .when_full = TINE_REJECT};
    must(tine_curl_new(NULL, &rpc), "use libcurl");
    must(tine_redis_new(&redis, &cache), "use REDIS_PORT");
    must(tine_executor_new(&bounds, &bulkhead), "make an executor");
    database = open_database();
    broker = open_broker();

    http_serve(&(struct http_server){.port = port,
                                     .head_limit = 8 << 10,
                                     .body_limit = 1,
                                     .client_timeout = 10 * TINE_SEC,
                                     .handle = route});

    tine_amqp_free(broker);
    tine_executor_free(bulkhead);
    tine_postgres_free(database);
    tine_redis_free(cache);
    tine_curl_free(rpc);
}
