#include "parts/stack.h"

#include "os/strand.h"

bool tine__stack_call_on_fresh(struct stack *own, size_t size, void (*fn)(void *), void *arg) {
    struct stack outer = *own, fresh = tine__stack_take(size);
    if (!fresh.base) return false;
    *own = fresh;
    tine__call_on(fresh, fn, arg);
    *own = outer;
    tine__stack_give_back(fresh);
    return true;
}
