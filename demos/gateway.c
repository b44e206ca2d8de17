/* A request that is asynchronous along its whole path. This file starts the processes, and plays
 * the client; gateway/front.c is the gateway.
 *
 *   client -> front -> price and stock, two services, at once
 *                   -> Redis -> a bulkhead -> PostgreSQL
 *                   -> RabbitMQ -> two workers -> PostgreSQL */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "demo.h"
#include "gateway/roles.h"

static const char usage[] =
    "usage: gateway [--serve PORT]\n"
    "Starts a gateway, two services behind it and two workers, and makes some requests. With "
    "--serve\n"
    "it serves on that loopback port (0 for any) instead, until SIGTERM or Ctrl-C.\n"
    "  /product?id=7&visit=123   a page; a number that has been used before is no new visit\n"
    "  /views?id=7               how many visits the workers have recorded\n"
    "./run demo gateway starts Redis, PostgreSQL and RabbitMQ for it, and removes them "
    "afterwards.\n";

#define CROWD 200

static pid_t children[5];
static int child_count, front_port;
static tine_curl *client;

/* In reverse, so that each outlasts those that call it. Returns whether all ended well. */
static bool stop_children(void) {
    bool are_well = true;
    while (child_count) {
        pid_t child = children[--child_count];
        kill(child, SIGTERM);
        int status = tine_child_wait(child, TINE_FOREVER);
        are_well &= status == 0;
    }
    return are_well;
}

static void stop_children_at_exit(void) { stop_children(); }

/* Returns the number that ends its first line. */
static int start_child(const char *role, int first, int second, int third) {
    char self[4096] = "", argument[64], line[64] = "";
    int ends[2];
    snprintf(argument, sizeof argument, "%s,%d,%d,%d", role, first, second, third);
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0 || pipe2(ends, O_CLOEXEC) != 0)
        err(1, "start");
    tine_child_options options = {.output = ends[1], .own_group = true};
    pid_t child = tine_child_start((const char *[]){self, "--role", argument, NULL}, &options);
    must(child, "start a process");
    children[child_count++] = child;
    close(ends[1]);
    if (tine_read(ends[0], line, sizeof line - 1, TINE_FOREVER) <= 0)
        errx(1, "the %s did not start", role);
    tine_close(ends[0]);
    return (int)strtol(line + strcspn(line, "0123456789"), NULL, 10);
}

static void play_role(char *text) {
    const char *role = strsep(&text, ",");
    int ports[3];
    for (int i = 0; i < 3; i++)
        ports[i] = text ? (int)number_in_range(strsep(&text, ","), 0, 65535, "PORT") : 0;
    if (!strcmp(role, "front"))
        run_front(ports[0], ports[1], ports[2]);
    else if (!strcmp(role, "upstream"))
        run_upstream();
    else if (!strcmp(role, "worker"))
        run_worker();
    else
        exit_with_usage(usage);
}

static void make_tables(void) {
    const char *statements[] = {
        "CREATE TABLE IF NOT EXISTS products AS SELECT id, 'Teapot no. ' || id AS name "
        "FROM generate_series(1, 1000) AS id",
        "CREATE TABLE IF NOT EXISTS views (event numeric PRIMARY KEY, product int)"};
    tine_postgres *database = open_database();
    for (int i = 0; i < 2; i++)
        must(tine_postgres_query(database, statements[i], 0, NULL, NULL, tine_in(10 * TINE_SEC)),
             "make a table");
    tine_postgres_free(database);
}

static int visit(char *page, size_t size, long number) {
    return get_text(client, front_port, "/product?id=7&visit=", number, page, size,
                    tine_in(10 * TINE_SEC));
}

static int visit_in_crowd(void *visits) {
    char page[128];
    return visit(page, sizeof page, ++*(atomic_long *)visits);
}

static int has_recorded_all(void *views) {
    int error = get_text(client, front_port, "/views?id=", 7, views, 24, tine_in(10 * TINE_SEC));
    return error ? error : strtol(views, NULL, 10) > CROWD;
}

static void make_requests(void) {
    must(tine_curl_new(NULL, &client), "use libcurl");
    printf("Each of the two services takes %d ms.\n", UPSTREAM_DELAY_MS);
    char text[128];
    for (int i = 0; i < 2; i++) {
        double began = seconds_now();
        must(visit(text, sizeof text, 1), "get a page");
        printf("%4.0f ms  visit 1: %s\n", (seconds_now() - began) * 1e3, text);
    }
    double began = seconds_now();
    atomic_long visits = 1;
    {
        TINE_SCOPE(crowd);
        for (int i = 0; i < CROWD; i++) must(tine_spawn(crowd, visit_in_crowd, &visits), "spawn");
        must(tine_scope_wait(crowd, TINE_FOREVER), "get a page");
    }
    printf("%4.0f ms  %d more visits at once\n", (seconds_now() - began) * 1e3, CROWD);
    must(tine_wait_until(has_recorded_all, text, tine_in(30 * TINE_SEC)), "see the views");
    printf("%d requests, one of them a repeat; the workers recorded %s views\n", CROWD + 2, text);
    tine_curl_free(client);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"serve", required_argument, NULL, 's'},
                                            {"role", required_argument, NULL, 'r'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    int port = -1;
    for (int option; (option = next_option(argc, argv, options, usage)) != -1;) {
        if (option == 'r') return play_role(optarg), 0;
        port = (int)number_in_range(optarg, 0, 65535, "PORT");
    }
    if (optind < argc) exit_with_usage(usage);
    tine_signals *stop;
    must(tine_signals_new((int[]){SIGINT, SIGTERM, SIGHUP, SIGPIPE}, 4, &stop), "catch signals");
    if (atexit(stop_children_at_exit) != 0) errx(1, "out of memory");

    make_tables();
    for (int i = 0; i < 2; i++) start_child("worker", 0, 0, 0);
    int price_port = start_child("upstream", 0, 0, 0),
        stock_port = start_child("upstream", 0, 0, 0);
    front_port = start_child("front", port < 0 ? 0 : port, price_port, stock_port);
    if (port < 0) {
        make_requests();
    } else {
        printf("listening on port %d\n", front_port);
        fflush(stdout);
        tine_signals_wait(stop, TINE_FOREVER);
    }
    if (!stop_children()) errx(1, "a process did not end well");
    tine_signals_free(stop);
}
