#include "sched/fiber.h"

#include "os/fault.h"
#include "sched/scheduler.h"

/* Stacks whose tops all had the same offset in their page would share a few sets of the cache. */
#define COLOURS 13

/* `used`, since only assembly reads it. */
__attribute__((used)) THREAD_LOCAL struct fiber *tine__fiber;
unsigned tine__generation = 1;

OUT_OF_LINE struct fiber *tine__thread_fiber(void) {
    static THREAD_LOCAL struct fiber own;
    own.context.root = &own;
    own.has_stayed = true;
    return tine__fiber = &own;
}

static pthread_key_t thread_end;
static bool has_thread_end;

static void end_thread(void *fiber) {
    struct fiber *self = fiber;
    tine__end_locals(self);
    tine__parker_destroy(&self->parker);
}

static void make_thread_end(void) { has_thread_end = !pthread_key_create(&thread_end, end_thread); }

bool tine__end_with_thread(struct fiber *self) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_thread_end);
    return has_thread_end && pthread_setspecific(thread_end, self) == 0;
}

void tine__locate_stack(struct fiber *self) {
    self->strand.stack = tine__thread_stack();
    self->knows_stack = true;
}

struct fiber *tine__fiber_new(struct worker *home, enum fiber_kind kind, size_t stack_size,
                              void (*main)(void *)) {
    struct stack stack = tine__stack_take(stack_size);
    if (!stack.base) return NULL;
    size_t colour = (uintptr_t)stack.base / (16 * KIB) % COLOURS;
    struct fiber *fiber = (struct fiber *)(stack_top(&stack) - colour * CACHE_LINE) - 1;
    *fiber = (struct fiber){
        .home = home,
        .kind = (uint8_t)kind,
        .has_stayed = true,
        .knows_stack = true,
        .fp_mode = cpu_fp_mode(),
        .context.root = fiber,
        .forker = {.pool = home->scheduler->pool, .worker = home},
    };
    tine__strand_begin(&fiber->strand, stack, fiber, main, fiber);
    return fiber;
}

static void explain_overflow(const char *address) {
    struct fiber *self = tine__fiber;
    if (!self || (uintptr_t)self->strand.stack.base - 1 - (uintptr_t)address >= STACK_GUARD_SIZE)
        return;
    const char *name = tine_name();
    /* Every other stack is one of the pool's. */
    bool is_own = (char *)self >= self->strand.stack.base &&
                  (char *)self < stack_top(&self->strand.stack) && self->kind == COROUTINE;
    bool is_pools =
        !is_own && self->home && self->strand.stack.size == self->home->scheduler->info.stack_size;
    complain("stack overflow in a ",
             is_own     ? "coroutine"
             : is_pools ? "task"
                        : "generator",
             *name ? " of the name " : "", name, ": raise stack_size in tine_",
             is_own     ? "scope"
             : is_pools ? "pool"
                        : "generator",
             "_options");
}

void tine__explain_overflows(void) { tine__watch_faults(explain_overflow); }
