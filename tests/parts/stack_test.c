#include "parts/stack.h"

#include <execinfo.h>
#include <signal.h>
#include <sys/wait.h>

#include "support/test.h"

static struct stack_source source = {.size = MIB};

static void note_stack(void *stack) {
    CHECK(stack_room() > MIB - 4 * KIB && stack_room() < MIB);
    *(struct stack *)stack = tine__stack;
}

TEST_ONCE(fresh_stack_is_whole_and_is_reused) {
    tine__stack_locate();
    struct stack own = tine__stack, first, second;
    CHECK(stack_room() > 0 && !stack_is_half_spent());
    CHECK(tine__stack_call_on_fresh(&source, note_stack, &first));
    CHECK(tine__stack_call_on_fresh(&source, note_stack, &second));
    CHECK(first.base == second.base && first.base != own.base && tine__stack.base == own.base);
    tine__stack_source_destroy(&source);
}

static void write_far_below(void *unused) {
    (void)unused;
    signal(SIGSEGV, SIG_DFL);
    *(volatile char *)(tine__stack.base - 200 * KIB) = 1;
}

static void overflow(void) { tine__stack_call_on_fresh(&source, write_far_below, NULL); }

TEST_ONCE(large_frame_past_a_fresh_stack_hits_its_guard) {
    int status = run_in_child(overflow).status;
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void find_outermost_frame(void *outermost) {
    void *frames[64];
    *(void **)outermost = frames[backtrace(frames, COUNT_OF(frames)) - 1];
}

TEST_ONCE(backtrace_leads_from_a_fresh_stack_to_its_caller) {
    void *direct, *across;
    find_outermost_frame(&direct);
    CHECK(tine__stack_call_on_fresh(&source, find_outermost_frame, &across));
    CHECK(direct == across);
    tine__stack_source_destroy(&source);
}
