#ifndef TINE_ADAPTERS_CURL_H
#define TINE_ADAPTERS_CURL_H

#include <curl/curl.h>
#include <tine.h>

typedef struct tine_curl tine_curl;

/* Zero means the default. */
typedef struct tine_curl_options {
    uint64_t reserved[4];
} tine_curl_options;

TINE__API int tine_curl_new(const tine_curl_options *options, tine_curl **out);

/* Returns 0 for CURLE_OK, else -errno. *code, unless NULL, is libcurl's result. */
TINE__API int tine_curl_perform(tine_curl *client, CURL *easy, CURLcode *code, tine_time deadline);

TINE__API void tine_curl_free(tine_curl *client);

#endif
