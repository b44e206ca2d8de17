/* libcurl's transfers, any number at once, as calls that wait without holding a worker. */
#ifndef TINE_ADAPTERS_CURL_H
#define TINE_ADAPTERS_CURL_H

#include <curl/curl.h>
#include <tine.h>

/* Multi handles and the connections that they keep. Any number of callers may share one. */
typedef struct tine_curl tine_curl;

/* Zero means the default. The bounds are each multi handle's; a transfer beyond one waits. */
typedef struct tine_curl_options {
    unsigned max_connections;      /* busy or idle; default: no bound */
    unsigned max_host_connections; /* the same, to one host and port */
    unsigned multi_handles; /* at most TINE_MAX_WORKERS; default: workers + 30, or 1 if bounded */
    uint64_t reserved[4];
} tine_curl_options;

/* Stores a client in *out. `options` may be NULL. Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_curl_new(const tine_curl_options *options, tine_curl **out);

/* As curl_easy_perform. May wait. Whatever the result, the handle is then the caller's again, with
 * CURLOPT_NOSIGNAL and CURLOPT_QUICK_EXIT set. Its callbacks run in this call or in another on the
 * same client; they should not wait, and must not call that client.
 *
 * Returns 0 for CURLE_OK, else -errno. *code, unless NULL, is libcurl's result, or the nearest to
 * an error that is not libcurl's. -EBUSY means that the handle is in a multi handle already.
 * -ETIMEDOUT and -ECANCELED can stop it part-way: the server may have acted, and the handle's
 * callbacks and curl_easy_getinfo show how far it got. */
TINE__API int tine_curl_perform(tine_curl *client, CURL *easy, CURLcode *code, tine_time deadline);

/* Closes the connections. May wait, and cannot be cancelled. NULL is allowed. Aborts if a call is
 * in progress. */
TINE__API void tine_curl_free(tine_curl *client);

#endif
