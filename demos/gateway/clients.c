#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "roles.h"

void must(int result, const char *what) {
    if (result < 0) errx(1, "cannot %s: %s", what, strerror(-result));
}

const char *setting(const char *name) {
    const char *value = getenv(name);
    if (!value) errx(2, "%s is not set; ./run demo gateway starts the servers", name);
    return value;
}

tine_postgres *open_database(void) {
    tine_postgres *database;
    must(tine_postgres_new(setting("POSTGRES_URL"), NULL, &database), "use POSTGRES_URL");
    return database;
}

tine_amqp *open_broker(void) {
    tine_amqp *broker;
    must(tine_amqp_new(setting("AMQP_URL"), &(tine_amqp_options){.exchange = EXCHANGE}, &broker),
         "use AMQP_URL");
    return broker;
}

int get_text(tine_curl *client, int port, const char *path, long number, char *text, size_t size,
             tine_time deadline) {
    char url[256];
    snprintf(url, sizeof url, "http://127.0.0.1:%d%s%ld", port, path, number);
    *text = '\0';
    FILE *body = fmemopen(text, size, "w");
    CURL *easy = curl_easy_init();
    int error = body && easy ? 0 : -ENOMEM;
    if (!error) {
        curl_easy_setopt(easy, CURLOPT_URL, url);
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
        curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, body);
        error = tine_curl_perform(client, easy, NULL, deadline);
    }
    curl_easy_cleanup(easy);
    if (body) fclose(body);
    text[strcspn(text, "\n")] = '\0';
    return error;
}
