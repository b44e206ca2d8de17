#include <stdio.h>

#include "contender.h"

const char *const topics[TOPICS] = {"order.created.eu", "order.paid.eu", "order.shipped.eu",
                                    "order.cancelled.eu"};

/* They share words with the topics. A third have wildcards, where the contender has those. */
void name_other(char *name, size_t size, int index, bool may_be_wild) {
    if (index % 3 || !may_be_wild)
        snprintf(name, size, "order.created.region%d", index);
    else
        snprintf(name, size, index % 2 ? "customer.%d.#" : "order.%d.*", index);
}

int triple(void *out, const void *item, void *unused) {
    (void)unused;
    *(long *)out = *(const long *)item * 3;
    return 0;
}

int add_one(void *out, const void *item, void *unused) {
    (void)unused;
    *(long *)out = *(const long *)item + 1;
    return 0;
}

bool is_positive(const void *item, void *unused) {
    (void)unused;
    return *(const long *)item > 0;
}

int add_to(void *sum, const void *item, void *unused) {
    (void)unused;
    *(long *)sum += *(const long *)item;
    return 0;
}

int churn(void *out, const void *item, void *unused) {
    (void)unused;
    uint64_t state = (uint64_t) * (const long *)item;
    for (int i = 0; i < 600; i++) state = (state ^ state >> 7) * 0x9e3779b97f4a7c15U;
    *(long *)out = state ? *(const long *)item : 0;
    return 0;
}
