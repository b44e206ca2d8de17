/* From hosts and ports to addresses, and back to text. */
#include "io/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/un.h>
#include <tine/future.h>

#define LONGEST_NAME 254 /* DNS's limit, with a final dot */

/* A name server can take half a minute, so a look-up belongs to a promise and can be abandoned. */
struct look_up {
    struct errand errand;
    tine_future *promise;
    struct addrinfo *found;
    int error;
    char host[LONGEST_NAME + 1];
};

static void drop_addresses(void *found) { freeaddrinfo(*(struct addrinfo **)found); }

static void run(struct errand *errand) {
    struct look_up *look_up = (struct look_up *)errand;
    if (!tine_future_is_done(look_up->promise))
        look_up->error = tine__look_up(look_up->host, &look_up->found);
}

static void finish(struct errand *errand) {
    struct look_up *look_up = (struct look_up *)errand;
    if (look_up->error)
        tine_future_fail(look_up->promise, look_up->error);
    else if (tine_future_complete(look_up->promise, &look_up->found) != 0)
        freeaddrinfo(look_up->found);
    tine_future_free(look_up->promise);
    free(look_up);
}

static int copy_addresses(const struct addrinfo *found, tine_address *out, size_t capacity) {
    size_t count = 0;
    for (; found && count < capacity; found = found->ai_next) {
        out[count] = (tine_address){.size = found->ai_addrlen};
        memcpy(&out[count++].storage, found->ai_addr, found->ai_addrlen);
    }
    return (int)count;
}

static int look_up_name(const char *host, tine_address *out, size_t capacity, tine_time deadline) {
    size_t length = strnlen(host, LONGEST_NAME + 1);
    if (length > LONGEST_NAME) return -ENAMETOOLONG;
    if (has_expired(deadline)) return -ETIMEDOUT;
    struct scheduler *scheduler = current_scheduler(current_fiber());
    if (!scheduler) return -EAGAIN;
    struct look_up *look_up = allocate(sizeof *look_up);
    tine_future *promise = look_up ? tine_promise(sizeof(struct addrinfo *), drop_addresses) : NULL;
    if (!promise) return free(look_up), -ENOMEM;
    *look_up = (struct look_up){.errand = {.run = run, .finish = finish},
                                .promise = tine_future_retain(promise),
                                .error = -EAGAIN};
    memcpy(look_up->host, host, length);
    bool is_spare = tine__is_in_crew(&scheduler->spares); /* and so must not wait for another */
    if (is_spare) run(&look_up->errand);
    if (is_spare || tine__crew_submit(&scheduler->spares, &look_up->errand) != 0)
        finish(&look_up->errand);
    struct addrinfo *found;
    int result = tine_future_await(promise, &found, deadline);
    if (result == 0) result = copy_addresses(found, out, capacity);
    tine_future_cancel(promise);
    tine_future_free(promise);
    return result;
}

static bool parse_number(const char *host, tine_address *out) {
    struct sockaddr_in *four = (struct sockaddr_in *)&out->storage;
    struct sockaddr_in6 *six = (struct sockaddr_in6 *)&out->storage;
    *out = (tine_address){{.ss_family = AF_INET}, sizeof *four};
    if (inet_pton(AF_INET, host, &four->sin_addr) == 1) return true;
    *out = (tine_address){{.ss_family = AF_INET6}, sizeof *six};
    return inet_pton(AF_INET6, host, &six->sin6_addr) == 1;
}

static int parse_path(const char *path, tine_address *out) {
    struct sockaddr_un *local = (struct sockaddr_un *)&out->storage;
    size_t length = strnlen(path, sizeof local->sun_path);
    if (length == sizeof local->sun_path) return -ENAMETOOLONG;
    bool is_abstract = *path == '@';
    *out =
        (tine_address){{.ss_family = AF_UNIX},
                       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length + !is_abstract)};
    memcpy(local->sun_path + is_abstract, path + is_abstract, length - is_abstract);
    return 1;
}

/* It is in the same place for both families. */
static in_port_t *port_of(const tine_address *address) {
    return &((struct sockaddr_in *)&address->storage)->sin_port;
}

int tine_resolve(const char *host, int port, const tine_socket_options *options, tine_address *out,
                 size_t capacity, tine_time deadline) {
    options = or_defaults(options);
    bool is_local = options->kind == TINE_UNIX || options->kind == TINE_UNIX_DATAGRAM;
    if (!out || !capacity || (host && !*host) || port < 0 || port > UINT16_MAX ||
        (is_local && (port || !host)) || (unsigned)options->kind > TINE_UNIX_DATAGRAM ||
        options->backlog < 0 || !RESERVED_IS_ZERO(options))
        return -EINVAL;
    if (wait_begin(current_fiber())) return -ECANCELED;
    if (is_local) return parse_path(host, out);
    if (!host) host = "127.0.0.1";
    int count = parse_number(host, out) ? 1 : look_up_name(host, out, capacity, deadline);
    for (int i = 0; i < count; i++) *port_of(&out[i]) = htons((uint16_t)port);
    return count;
}

int tine_peer_address(int fd, tine_address *out) {
    return out ? tine__socket_peer(fd, out) : -EINVAL;
}

int tine_local_port(int fd) {
    tine_address address;
    int error = tine__socket_address(fd, &address), family = address.storage.ss_family;
    if (!error && family != AF_INET && family != AF_INET6) error = -EAFNOSUPPORT;
    return error ? error : ntohs(*port_of(&address));
}

/* A peer chooses its own name, so that must not be able to forge a line of a log. */
static void write_path(const tine_address *address, char *text) {
    const struct sockaddr_un *local = (const struct sockaddr_un *)&address->storage;
    const char *path = local->sun_path;
    size_t length =
        MIN(address->size - offsetof(struct sockaddr_un, sun_path), sizeof local->sun_path);
    if (length && *path) length = strnlen(path, length);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(!path[i]                                         ? '@'
                         : (unsigned char)path[i] < ' ' || path[i] == 127 ? '?'
                                                                          : path[i]);
    text[length] = '\0';
}

char *tine_address_text(const tine_address *address, char text[TINE_ADDRESS_TEXT_SIZE]) {
    if (!address || !text) tine__die("tine_address_text", "an argument is NULL");
    const struct sockaddr_storage *storage = &address->storage;
    int family = address->size < sizeof(sa_family_t) ? AF_UNSPEC : storage->ss_family;
    *text = '\0';
    if (family == AF_UNIX) write_path(address, text);
    if (family != AF_INET && family != AF_INET6) return text;
    char number[INET6_ADDRSTRLEN];
    inet_ntop(family,
              family == AF_INET ? (const void *)&((const struct sockaddr_in *)storage)->sin_addr
                                : &((const struct sockaddr_in6 *)storage)->sin6_addr,
              number, sizeof number);
    snprintf(text, TINE_ADDRESS_TEXT_SIZE, family == AF_INET ? "%s:%u" : "[%s]:%u", number,
             ntohs(*port_of(address)));
    return text;
}
