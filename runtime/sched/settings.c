#include "sched/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/basics.h"

#define TEXT_OF(macro) TEXT_OF_EXPANDED(macro)
#define TEXT_OF_EXPANDED(value) #value

static bool parse_count(const char *text, size_t length, unsigned most, unsigned *out) {
    unsigned long count = strtoul(text, NULL, 10);
    if (strspn(text, "0123456789") != length || count < 1 || count > most) return false;
    *out = (unsigned)count;
    return true;
}

static bool parse_workers(const char *text, size_t length, tine_pool_options *options) {
    return parse_count(text, length, TINE_MAX_WORKERS, &options->workers);
}

static bool parse_spare_threads(const char *text, size_t length, tine_pool_options *options) {
    return parse_count(text, length, TINE_MAX_SPARE_THREADS, &options->spare_threads);
}

static bool parse_pin(const char *text, size_t length, tine_pool_options *options) {
    static const struct {
        const char *word;
        tine_pin pin;
    } words[] = {{"auto", TINE_PIN_AUTO},
                 {"on", TINE_PIN_ON},
                 {"1", TINE_PIN_ON},
                 {"off", TINE_PIN_OFF},
                 {"0", TINE_PIN_OFF}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strlen(words[i].word) == length && strncasecmp(text, words[i].word, length) == 0) {
            options->pin = words[i].pin;
            return true;
        }
    return false;
}

static void read_setting(const char *variable, const char *accepted,
                         bool (*parse)(const char *, size_t, tine_pool_options *),
                         tine_pool_options *options) {
    const char *text = getenv(variable);
    if (!text) return;
    /* Environment files leave stray blanks and carriage returns. */
    while (isspace((unsigned char)*text)) text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1])) length--;
    if (!length || parse(text, length, options)) return;

    char shown[33] = "";
    for (size_t i = 0; i < MIN(length, sizeof shown - 1); i++)
        shown[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    fprintf(stderr, "tine: %s=\"%s\" is ignored: it accepts %s\n", variable, shown, accepted);
}

void tine__read_settings(tine_pool_options *options) {
    read_setting("TINE_WORKERS", "a whole number from 1 to " TEXT_OF(TINE_MAX_WORKERS),
                 parse_workers, options);
    read_setting("TINE_SPARE_THREADS", "a whole number from 1 to " TEXT_OF(TINE_MAX_SPARE_THREADS),
                 parse_spare_threads, options);
    read_setting("TINE_PIN", "auto, on (or 1) and off (or 0)", parse_pin, options);
}
