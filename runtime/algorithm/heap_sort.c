#include "algorithm/sorting.h"
#include "sched/wait.h"

static void sift_down(char *base, size_t at, size_t count, size_t size, struct order order) {
    give_turn_if_asked(current_fiber(), EXCLUSIVELY);
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child +=
            child + 1 < count && is_after(order, base + (child + 1) * size, base + child * size);
        if (!is_after(order, base + child * size, base + at * size)) return;
        swap_items(base + at * size, base + child * size, size);
    }
}

void tine__heap_sort(char *base, size_t count, size_t size, struct order order) {
    for (size_t at = count / 2; at-- > 0;) sift_down(base, at, count, size, order);
    while (count-- > 1) {
        swap_items(base, base + count * size, size);
        sift_down(base, 0, count, size, order);
    }
}
