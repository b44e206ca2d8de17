#include <dlfcn.h>
#include <netdb.h>
#include <sys/resource.h>
#include <tine/adapters/curl.h>

#include "support/descriptors.h"
#include "support/flow.h"

#define BIG_SIZE (4 << 20)

static tine_curl *client;
static tine_scope *server;
static int listener, port;
static tine_event gate;
static atomic_int connections, open_connections, held;

/* The body of a reply is its path. "held" waits for the gate, "half" does so in the middle of its
 * body, "drop" gets no reply, and "big" gets BIG_SIZE zeros. */
static int reply(int fd, const char *path) {
    static const char zeros[BIG_SIZE];
    bool is_big = strcmp(path, "big") == 0, is_half = strcmp(path, "half") == 0;
    if (strcmp(path, "drop") == 0) return -EPIPE;
    char text[128];
    size_t size = (size_t)sprintf(text, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s",
                                  is_big ? BIG_SIZE : strlen(path), is_big ? "" : path);
    size_t early = is_half ? size - 2 : strncmp(path, "held", 4) == 0 ? 0 : size;
    int error = tine_write_all(fd, text, early, NULL, ALWAYS);
    if (error || early == size)
        return error || !is_big ? error : tine_write_all(fd, zeros, BIG_SIZE, NULL, ALWAYS);
    held++;
    error = tine_event_wait(&gate, ALWAYS);
    return error ? error : tine_write_all(fd, text + early, size - early, NULL, ALWAYS);
}

static void converse(int fd, void *unused) {
    (void)unused;
    connections++;
    open_connections++;
    tine_reader *reader = tine_reader_new(fd, 0);
    char path[32] = "";
    const char *line;
    for (ssize_t size; (size = tine_reader_line(reader, &line, ALWAYS)) >= 0;)
        if (sscanf(line, "GET /%31s", path) != 1 && size == 0 && reply(fd, path) != 0) break;
    tine_reader_free(reader);
    open_connections--;
}

static int serve(void *unused) {
    CHECK_EQUAL(tine_serve(server, listener, converse, unused, ALWAYS), -ECANCELED);
    return 0;
}

/* On the same port as before, if there was one. */
static void start_server(void) {
    listener = tine_listen("127.0.0.1", port, NULL, ALWAYS);
    CHECK(listener >= 0);
    port = tine_local_port(listener);
    OK(tine_scope_new(NULL, &server));
    SPAWN(server, serve, NULL);
}

static void stop_server(void) {
    tine_scope_cancel(server);
    tine_scope_free(server);
    CLOSE(listener);
}

static void set_up(tine_curl_options options) {
    OK(curl_global_init(CURL_GLOBAL_DEFAULT));
    start_server();
    OK(tine_curl_new(&options, &client));
}

static void tear_down(void) {
    tine_curl_free(client);
    stop_server();
}

struct request {
    CURL *easy;
    CURLcode code;
    size_t size;
    char body[32]; /* its start */
};

static size_t collect(const char *bytes, size_t one, size_t size, void *raw) {
    struct request *request = raw;
    CHECK(!tine_cancelled());
    if (request->size + size < sizeof request->body)
        memcpy(request->body + request->size, bytes, size);
    request->size += size;
    return one * size;
}

/* Keeps the request's handle, if it has one. */
static void prepare(struct request *request, const char *path) {
    *request = (struct request){.easy = request->easy ? request->easy : curl_easy_init()};
    char url[64];
    snprintf(url, sizeof url, "http://127.0.0.1:%d/%s", port, path);
    OK(curl_easy_setopt(request->easy, CURLOPT_URL, url));
    OK(curl_easy_setopt(request->easy, CURLOPT_PROXY, "")); /* whatever the environment says */
    OK(curl_easy_setopt(request->easy, CURLOPT_WRITEFUNCTION, collect));
    OK(curl_easy_setopt(request->easy, CURLOPT_WRITEDATA, request));
}

static int perform(struct request *request, tine_time deadline) {
    return tine_curl_perform(client, request->easy, &request->code, deadline);
}

static int get(const char *path, tine_time deadline) {
    struct request request = {0};
    prepare(&request, path);
    int error = perform(&request, deadline);
    CHECK_EQUAL(request.code == CURLE_OK, error == 0);
    CHECK(error || strcmp(request.body, path) == 0);
    curl_easy_cleanup(request.easy);
    return error;
}

static int get_numbered(void *number) {
    char path[32];
    snprintf(path, sizeof path, "held%d", (int)(intptr_t)number);
    return get(path, ALWAYS);
}

/* Opens the gate when `together` of the `count` calls have reached it. */
static void get_many(int count, int together) {
    held = 0;
    TINE_SCOPE(scope);
    for (int i = 0; i < count; i++) SPAWN(scope, get_numbered, as_pointer(i));
    SLEEP_UNTIL(held >= together);
    tine_event_set(&gate);
    FINISH(scope);
}

TEST(thousands_of_transfers_at_once_each_get_their_own_body) {
    struct rlimit files;
    OK(getrlimit(RLIMIT_NOFILE, &files));
    files.rlim_cur = files.rlim_max;
    OK(setrlimit(RLIMIT_NOFILE, &files));
    int count = files.rlim_cur > 4200 ? CROWD(4000) / 2 : 400;
    set_up((tine_curl_options){0});
    get_many(count, count);
    tear_down();
}

static void get_quickly(void) { OK(get("quick", ALWAYS)); }

TEST(calls_from_every_context_reuse_one_connection) {
    set_up((tine_curl_options){0});
    in_every_context(get_quickly);
    CHECK_EQUAL(connections, 1);
    tear_down();
}

TEST(connections_of_one_burst_serve_the_next) {
    set_up((tine_curl_options){.multi_handles = 1});
    get_many(50, 50);
    gate = (tine_event){0};
    get_many(50, 50);
    CHECK_EQUAL(connections, 50);
    tear_down();
}

static void check_bound_of_three(tine_curl_options options) {
    set_up(options);
    get_many(100, 3);
    CHECK_EQUAL(connections, 3);
    tear_down();
}

TEST(connections_keep_to_their_bound) {
    check_bound_of_three((tine_curl_options){.max_connections = 3});
}

TEST(connections_to_a_host_keep_to_their_bound) {
    check_bound_of_three((tine_curl_options){.max_host_connections = 3});
}

static int get_held(tine_time deadline) { return get("held", deadline); }

TEST(lone_call_honours_deadlines_and_cancellation) {
    set_up((tine_curl_options){0});
    check_waits(get_held);
    tear_down();
}

TEST(call_that_is_queued_behind_another_honours_deadlines_and_cancellation) {
    set_up((tine_curl_options){.max_connections = 1});
    TINE_SCOPE(scope);
    SPAWN(scope, get_numbered, NULL);
    SLEEP_UNTIL(held == 1);
    check_waits(get_held);
    tine_event_set(&gate);
    FINISH(scope);
    CHECK_EQUAL(connections, 1);
    tear_down();
}

static int perform_for_ever(void *request) { return perform(request, ALWAYS); }

TEST(abandoned_reply_reaches_no_later_call_and_its_handle_works_again) {
    set_up((tine_curl_options){.max_connections = 1});
    struct request request = {0};
    for (int round = 0; round < 2; round++) {
        held = 0;
        prepare(&request, round ? "half" : "held");
        TINE_SCOPE(abandoned);
        SPAWN(abandoned, perform_for_ever, &request);
        SLEEP_UNTIL(held == 1);
        tine_scope_cancel(abandoned);
        FINISH(abandoned);
        CHECK_EQUAL(request.code, CURLE_ABORTED_BY_CALLBACK);
    }
    tine_event_set(&gate);
    prepare(&request, "later");
    OK(perform(&request, ALWAYS));
    CHECK(strcmp(request.body, "later") == 0);
    CHECK_EQUAL(connections, 3);
    curl_easy_cleanup(request.easy);
    tear_down();
}

static int get_with_and_without_patience(void *number) {
    uint64_t seed = (uintptr_t)number + 1;
    for (int i = 0; i < 20; i++) {
        char path[32];
        snprintf(path, sizeof path, "%d.%d", (int)(intptr_t)number, i);
        tine_time patience = (tine_time)random_below(&seed, 2 * TINE_MS);
        int error = get(path, i % 2 ? ALWAYS : tine_in(patience));
        CHECK(error == 0 || (error == -ETIMEDOUT && i % 2 == 0));
    }
    return 0;
}

TEST(callers_that_give_up_strand_no_others) {
    set_up((tine_curl_options){.max_connections = 4, .multi_handles = 2});
    TINE_SCOPE(scope, .migrate = true);
    for (int i = 0; i < 24; i++) SPAWN(scope, get_with_and_without_patience, as_pointer(i));
    FINISH(scope);
    tear_down();
}

static int lose_server(void *is_half) {
    int error = get(is_half ? "half" : "held", ALWAYS);
    CHECK(error == -ECONNRESET || error == -ECONNREFUSED); /* libcurl retries on a reused one */
    return 0;
}

TEST(callers_fail_when_the_server_goes_and_succeed_when_it_is_back) {
    set_up((tine_curl_options){0});
    TINE_SCOPE(scope);
    for (int i = 0; i < 20; i++) SPAWN(scope, lose_server, as_pointer(i % 2));
    SLEEP_UNTIL(held == 20);
    get_quickly(); /* which leaves an idle connection to go stale */
    stop_server();
    FINISH(scope);
    CHECK_EQUAL(get("quick", ALWAYS), -ECONNREFUSED);
    start_server();
    get_many(20, 20);
    stop_server();
    start_server();
    get_many(20, 20);
    tear_down();
}

static void check_fails(struct request *request, int error, CURLcode code) {
    CHECK_EQUAL(perform(request, ALWAYS), error);
    CHECK_EQUAL(request->code, code);
}

static size_t refuse(const char *bytes, size_t one, size_t size, void *unused) {
    (void)bytes, (void)one, (void)size, (void)unused;
    return 0;
}

TEST(one_handle_gives_each_error_and_then_a_large_body) {
    set_up((tine_curl_options){.multi_handles = 1});
    TINE_SCOPE(scope);
    SPAWN(scope, get_numbered, NULL); /* which leads, and so must learn of our timer */
    SLEEP_UNTIL(held == 1);
    struct request request = {0};
    prepare(&request, "drop");
    OK(curl_easy_setopt(request.easy, CURLOPT_PRIVATE, &request));
    check_fails(&request, -ECONNRESET, CURLE_GOT_NOTHING);
    OK(curl_easy_setopt(request.easy, CURLOPT_URL, "http://127.0.0.1:port/"));
    check_fails(&request, -EINVAL, CURLE_URL_MALFORMAT);
    OK(curl_easy_setopt(request.easy, CURLOPT_URL, "unheard-of://127.0.0.1/"));
    check_fails(&request, -EPROTONOSUPPORT, CURLE_UNSUPPORTED_PROTOCOL);
    prepare(&request, "quick");
    OK(curl_easy_setopt(request.easy, CURLOPT_WRITEFUNCTION, refuse));
    check_fails(&request, -ECONNABORTED, CURLE_WRITE_ERROR);
    prepare(&request, "held");
    OK(curl_easy_setopt(request.easy, CURLOPT_TIMEOUT_MS, 20L));
    check_fails(&request, -ETIMEDOUT, CURLE_OPERATION_TIMEDOUT);
    OK(curl_easy_setopt(request.easy, CURLOPT_TIMEOUT_MS, 0L));
    prepare(&request, "big");
    OK(perform(&request, ALWAYS));
    char *private;
    OK(curl_easy_getinfo(request.easy, CURLINFO_PRIVATE, &private));
    CHECK(request.size == BIG_SIZE && private == (char *)&request);
    curl_easy_cleanup(request.easy);
    tine_event_set(&gate);
    FINISH(scope);
    tear_down();
}

static atomic_int look_ups, answers_allowed;

/* Stands in for the C library's. libcurl answers "localhost" itself, but not with a final dot. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **out) {
    if (name && strcmp(name, "localhost.") == 0) {
        int turn = ++look_ups;
        WAIT_UNTIL(answers_allowed >= turn);
        return EAI_NONAME;
    }
    __typeof__(getaddrinfo) *real;
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(name, service, hints, out);
}

TEST(slow_look_up_holds_up_neither_other_calls_nor_cancellation) {
    set_up((tine_curl_options){.multi_handles = 1});
    struct request request = {0};
    prepare(&request, "");
    OK(curl_easy_setopt(request.easy, CURLOPT_URL, "http://localhost./"));
    TINE_SCOPE(scope);
    SPAWN(scope, perform_for_ever, &request);
    SLEEP_UNTIL(look_ups == 1);
    get_quickly();
    tine_scope_cancel(scope);
    FINISH(scope);
    answers_allowed = 2;
    check_fails(&request, -ENXIO, CURLE_COULDNT_RESOLVE_HOST);
    curl_easy_cleanup(request.easy);
    tear_down();
}

TEST_ONCE(lack_of_descriptors_is_reported_and_passes) {
    set_up((tine_curl_options){0});
    exhaust_descriptors(true);
    CHECK_EQUAL(get("quick", ALWAYS), -EMFILE);
    exhaust_descriptors(false);
    get_quickly();
    tine_curl_free(client);
    SLEEP_UNTIL(open_connections == 0);
    stop_server();
}

static void free_in_mid_transfer(void) {
    set_up((tine_curl_options){0});
    TINE_SCOPE(scope);
    SPAWN(scope, get_numbered, NULL);
    SLEEP_UNTIL(held == 1);
    tine_curl_free(client);
}

TEST_ONCE(misuse_is_refused) {
    check_aborts(free_in_mid_transfer, "tine_curl_free");
    CHECK_EQUAL(tine_curl_new(NULL, NULL), -EINVAL);
    CHECK_EQUAL(tine_curl_new(&(tine_curl_options){.reserved = {1}}, &client), -EINVAL);
    CHECK_EQUAL(tine_curl_new(&(tine_curl_options){.multi_handles = ~0U}, &client), -EINVAL);
    tine_curl_free(NULL);
    set_up((tine_curl_options){0});
    struct request request = {0};
    check_fails(&request, -EINVAL, CURLE_BAD_FUNCTION_ARGUMENT);
    prepare(&request, "quick");
    CHECK_EQUAL(tine_curl_perform(NULL, request.easy, NULL, ALWAYS), -EINVAL);
    CURLM *other = curl_multi_init();
    OK(curl_multi_add_handle(other, request.easy));
    check_fails(&request, -EBUSY, CURLE_FAILED_INIT);
    OK(curl_multi_remove_handle(other, request.easy));
    OK(curl_multi_cleanup(other));
    OK(perform(&request, ALWAYS));
    curl_easy_cleanup(request.easy);
    tear_down();
}

static bool has_paused;

static size_t pause_once(const char *bytes, size_t one, size_t size, void *request) {
    if (has_paused) return collect(bytes, one, size, request);
    has_paused = true;
    return CURL_WRITEFUNC_PAUSE;
}

static int resume_later(void *easy, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    (void)a, (void)b, (void)c, (void)d;
    static tine_time due;
    if (has_paused && !due) due = tine_in(300 * TINE_MS); /* after libcurl's own timers */
    if (due && tine_now() >= due) curl_easy_pause(easy, CURLPAUSE_CONT);
    return 0;
}

TEST_ONCE(paused_transfer_gets_the_progress_callback_that_resumes_it) {
    set_up((tine_curl_options){0});
    struct request request = {0};
    prepare(&request, "quick");
    OK(curl_easy_setopt(request.easy, CURLOPT_WRITEFUNCTION, pause_once));
    OK(curl_easy_setopt(request.easy, CURLOPT_XFERINFOFUNCTION, resume_later));
    OK(curl_easy_setopt(request.easy, CURLOPT_XFERINFODATA, request.easy));
    OK(curl_easy_setopt(request.easy, CURLOPT_NOPROGRESS, 0L));
    OK(perform(&request, ALWAYS));
    CHECK(has_paused && strcmp(request.body, "quick") == 0);
    curl_easy_cleanup(request.easy);
    tear_down();
}
