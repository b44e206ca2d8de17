#include "support/flow.h"

#define PATTERNS 60

static int note_call(const char *topic, const void *data, size_t size, void *index) {
    (void)topic, (void)size;
    long *calls = *(long *const *)data;
    calls[++calls[0]] = (intptr_t)index;
    return 0;
}

static bool bus_matches(const char *pattern, const char *topic) {
    tine_bus *bus = tine_bus_new(NULL);
    OK(tine_bus_subscribe(bus, pattern, note_call, NULL, NULL, NULL));
    long calls[4] = {0}, *pointer = calls;
    int matched = tine_bus_publish(bus, topic, &pointer, sizeof pointer, ALWAYS);
    tine_bus_free(bus);
    CHECK(matched == calls[0] && matched <= 1);
    return matched;
}

TEST_ONCE(topics_match_as_in_a_topic_exchange) {
    const char *matching[][2] = {
        {"a.b", "a.b"}, {"a.*", "a.b"}, {"a.#", "a"},      {"a.#", "a.b.c"}, {"#", ""},
        {"", ""},       {"#.#", ""},    {"*.*", "."},      {"a.*", "a."},    {"a.*.b", "a..b"},
        {"#.b", "b"},   {"#.*", "a"},   {"a*", "a*"},      {"*", "#"},       {"#.a.#", "a.a.a"},
        {"*.", "a."},   {"é.*", "é.ü"}, {"a.#.#.b", "a.b"}};
    const char *others[][2] = {{"a.b", "a"}, {"a.*", "a"}, {"a.*", "a.b.c"}, {"*", ""},
                               {"#.*", ""},  {"", "a"},    {"a*", "ab"},     {"a#", "a.b"},
                               {"a", "A"},   {"a", "a."},  {"a", "*"},       {"a.b", "#"}};
    for (size_t i = 0; i < COUNT_OF(matching); i++)
        CHECK(bus_matches(matching[i][0], matching[i][1]));
    for (size_t i = 0; i < COUNT_OF(others); i++) CHECK(!bus_matches(others[i][0], others[i][1]));
}

struct words {
    const char *list[6];
    size_t count;
    char text[160];
};

static void random_words(struct words *words, uint64_t *state, bool is_pattern) {
    static const char *const choices[] = {"a", "b", "", "a-word-of-many-bytes", "*", "#", "#"};
    *words = (struct words){.count = random_below(state, 7)};
    int used = 0;
    for (size_t i = 0; i < words->count; i++) {
        words->list[i] = choices[random_below(state, is_pattern ? 7 : 4)];
        used += sprintf(words->text + used, "%s%s", i ? "." : "", words->list[i]);
    }
    if (!*words->text) words->count = 0;
}

static bool reference(const struct words *pattern, size_t p, const struct words *topic, size_t t) {
    if (p == pattern->count) return t == topic->count;
    if (*pattern->list[p] == '#')
        return reference(pattern, p + 1, topic, t) ||
               (t < topic->count && reference(pattern, p, topic, t + 1));
    return t < topic->count &&
           (*pattern->list[p] == '*' || !strcmp(pattern->list[p], topic->list[t])) &&
           reference(pattern, p + 1, topic, t + 1);
}

TEST_ONCE(random_patterns_agree_with_the_definition_once_each_and_in_order) {
    uint64_t state = 3;
    tine_bus *bus = tine_bus_new(NULL);
    static struct words patterns[PATTERNS];
    tine_subscription *subscriptions[PATTERNS] = {0};
    for (long round = 0; round < ROUNDS(20000); round++) {
        long newest = round % PATTERNS, calls[PATTERNS + 1] = {0}, *pointer = calls, wanted = 0;
        tine_bus_unsubscribe(subscriptions[newest]);
        random_words(&patterns[newest], &state, true);
        OK(tine_bus_subscribe(bus, patterns[newest].text, note_call, as_pointer(newest), NULL,
                              &subscriptions[newest]));
        struct words topic;
        random_words(&topic, &state, false);
        int matched = tine_bus_publish(bus, topic.text, &pointer, sizeof pointer, ALWAYS);
        for (long age = 1; age <= PATTERNS; age++) {
            long i = (newest + age) % PATTERNS;
            if (subscriptions[i] && reference(&patterns[i], 0, &topic, 0))
                CHECK_EQUAL(calls[++wanted], i);
        }
        CHECK(matched == wanted && calls[0] == wanted);
    }
    tine_bus_free(bus);
}

static const char *repeated(char *text, const char *piece, size_t times, const char *end) {
    char *at = text;
    while (times--) at = stpcpy(at, piece);
    stpcpy(at, end);
    return text;
}

static void match_the_worst(void) {
    char pattern[300], topic[300];
    CHECK(!bus_matches(repeated(pattern, "#.", 127, "b"), repeated(topic, "a.", 127, "a")));
    CHECK(!bus_matches(repeated(pattern, "#.a.", 63, "b"), topic));
    CHECK(bus_matches(repeated(pattern, "#.*.", 63, "#"), repeated(topic, ".", 255, "")));
}

/* Backtracking would take longer than the age of the earth. */
TEST_ONCE(worst_patterns_match_quickly_and_on_a_coroutines_stack) { in_coroutine(match_the_worst); }

TEST_ONCE(topics_and_patterns_past_255_bytes_are_refused) {
    char text[300];
    CHECK(bus_matches(repeated(text, "x", 255, ""), text));
    repeated(text, "x", 256, "");
    tine_bus *bus = tine_bus_new(NULL);
    tine_queue *queue;
    CHECK_EQUAL(tine_bus_subscribe(bus, text, note_call, NULL, NULL, NULL), -ENAMETOOLONG);
    CHECK_EQUAL(tine_queue_new(bus, text, NULL, &queue), -ENAMETOOLONG);
    CHECK_EQUAL(tine_bus_publish(bus, text, NULL, 0, ALWAYS), -ENAMETOOLONG);
    CHECK_EQUAL(tine_bus_publish(bus, NULL, NULL, 0, ALWAYS), -EINVAL);
    CHECK_EQUAL(tine_bus_publish(bus, "a", NULL, 1, ALWAYS), -EINVAL);
    tine_bus_free(bus);
}
