/* A generator is a second strand of whichever fiber calls it, so the scheduler knows nothing of it.
 */
#include <tine/generator.h>

#include "parts/stack.h"
#include "sched/scheduler.h"
#include "sched/scope.h"
#include "sync/insides.h"

enum state { UNSTARTED, SUSPENDED, RUNNING, ABANDONED, FINISHED };

struct tine_generator {
    struct strand own, caller;
    enum state state;
    int result;
    size_t item_size;
    int (*fn)(tine_generator *, void *);
    void *arg;

    /* While it runs: its consumer, and how that one stood when it called. */
    void *item;
    struct fiber *consumer;
    tine_scope *enclosing;
    struct listening *listening;
    size_t open_forks;
    unsigned pins, handlers;

    /* While it is suspended: the scopes that it has open. They are nested in nothing meanwhile. */
    tine_scope *innermost, *outermost;
    unsigned shields;
};

OUT_OF_LINE static void put_scopes_aside(tine_generator *generator, struct fiber *self) {
    generator->innermost = self->context.enclosing;
    generator->shields = 0;
    for (tine_scope *scope = generator->innermost; scope != generator->enclosing;
         scope = scope->parent) {
        generator->shields += scope->is_shield;
        generator->outermost = scope;
        if (scope->scheduler) scope->scheduler->users++;
    }
    /* The scope whose deadline it inherited may close, and then would not report it. */
    spin_lock(&generator->outermost->source.lock);
    generator->outermost->owns_deadline = true;
    spin_unlock(&generator->outermost->source.lock);
    tine__scope_detach(generator->outermost);
    self->context.enclosing = generator->enclosing;
    self->context.shields -= generator->shields;
    self->forker.inner_forks = generator->outermost->outer_forks;
}

OUT_OF_LINE static void take_scopes_up(tine_generator *generator, struct fiber *self) {
    generator->outermost->parent = self->context.enclosing;
    for (tine_scope *scope = generator->innermost; scope != self->context.enclosing;
         scope = scope->parent)
        if (scope->scheduler) scope->scheduler->users--;
    generator->outermost->outer_forks = self->forker.inner_forks;
    tine__scope_attach(self, generator->outermost);
    self->context.enclosing = generator->innermost;
    self->context.shields += generator->shields;
    self->forker.inner_forks = 0;
    generator->innermost = NULL;
}

static ALWAYS_INLINE int enter(tine_generator *generator, enum state state, int value) {
    struct fiber *self = current_fiber();
    generator->state = state;
    generator->consumer = self;
    generator->enclosing = self->context.enclosing;
    generator->open_forks = self->forker.open_forks;
    generator->pins = self->pins;
    generator->handlers = self->context.handlers;
    generator->listening = self->listening;
    if (unlikely(generator->innermost)) take_scopes_up(generator, self);
    generator->caller.stack = *fiber_stack(self);
    self->strand.stack = generator->own.stack;
    self->generators++;
    return strand_jump(&generator->caller, &generator->own, value);
}

static ALWAYS_INLINE int leave(tine_generator *generator, enum state state, int value) {
    generator->state = state;
    generator->consumer->strand.stack = generator->caller.stack;
    generator->consumer->generators--;
    return strand_jump(&generator->own, &generator->caller, value);
}

static void generator_main(void *raw) {
    tine_generator *generator = raw;
    int result = generator->fn(generator, generator->arg);
    struct fiber *self = generator->consumer;
    if (self->forker.open_forks != generator->open_forks ||
        self->context.enclosing != generator->enclosing)
        tine__die("tine_generator_next", "a generator must join its forks and close its scopes");
    generator->result = result < 0 ? result : -EPIPE;
    leave(generator, FINISHED, generator->result);
}

int tine_generator_new(size_t item_size, int (*fn)(tine_generator *, void *), void *arg,
                       const tine_generator_options *options, tine_generator **out) {
    size_t stack_size = coroutine_stack_size(options ? options->stack_size : 0);
    if (!fn || !out || !stack_size || (options && !RESERVED_IS_ZERO(options))) return -EINVAL;
    struct stack stack = tine__stack_take(stack_size);
    if (!stack.base) return -ENOMEM;
    tine__explain_overflows();
    tine_generator *generator =
        (tine_generator *)(stack_top(&stack) - round_up(sizeof *generator, CACHE_LINE));
    *generator = (tine_generator){.item_size = item_size, .fn = fn, .arg = arg};
    tine__strand_begin(&generator->own, stack, generator, generator_main, generator);
    *out = generator;
    return 0;
}

size_t tine__generator_item_size(const tine_generator *generator) { return generator->item_size; }

int tine_generator_next(tine_generator *generator, void *item) {
    if (unlikely(!generator)) return -EINVAL;
    if (unlikely(generator->state > SUSPENDED))
        return generator->state == FINISHED ? generator->result : -EBUSY;
    generator->item = item;
    return enter(generator, RUNNING, 0);
}

int tine_generator_yield(tine_generator *self, const void *item) {
    if (unlikely(!self)) return -EINVAL;
    if (unlikely(self->state != RUNNING)) return self->state == ABANDONED ? -ECANCELED : -EINVAL;
    struct fiber *fiber = current_fiber();
    if (unlikely(fiber->strand.stack.base != self->own.stack.base || fiber->pins != self->pins ||
                 fiber->listening != self->listening || fiber->context.handlers != self->handlers ||
                 fiber->forker.open_forks != self->open_forks || (!item && self->item_size)))
        return -EINVAL;
    if (unlikely(fiber->context.enclosing != self->enclosing)) put_scopes_aside(self, fiber);
    copy_value(self->item, item, self->item_size);
    return leave(self, SUSPENDED, 0);
}

void tine_generator_free(tine_generator *generator) {
    if (!generator) return;
    if (generator->state == RUNNING || generator->state == ABANDONED)
        tine__die("tine_generator_free", "the generator is running");
    if (generator->innermost && !generator->outermost->is_shield)
        tine__scope_cancel(current_fiber(), generator->outermost);
    if (generator->state == SUSPENDED) enter(generator, ABANDONED, -ECANCELED);
    tine__strand_end(&generator->own);
}
