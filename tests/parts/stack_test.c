#include "parts/stack.h"

#include <execinfo.h>
#include <signal.h>
#include <sys/wait.h>

#include "support/test.h"

static struct stack own;

static void note_stack(void *stack) {
    CHECK(stack_room(&own) > MIB - 4 * KIB && stack_room(&own) < MIB);
    *(struct stack *)stack = own;
}

TEST_ONCE(fresh_stack_is_whole_and_is_reused) {
    struct stack threads = own = tine__thread_stack(), first, second;
    CHECK(stack_room(&own) > 0 && !stack_is_half_spent(&own));
    CHECK(tine__stack_call_on_fresh(&own, MIB, note_stack, &first));
    CHECK(tine__stack_call_on_fresh(&own, MIB, note_stack, &second));
    CHECK(first.base == second.base && first.base != own.base && threads.base == own.base);
}

static void write_far_below(void *unused) {
    (void)unused;
    signal(SIGSEGV, SIG_DFL);
    *(volatile char *)(own.base - 200 * KIB) = 1;
}

static void overflow(void) { tine__stack_call_on_fresh(&own, MIB, write_far_below, NULL); }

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
    CHECK(tine__stack_call_on_fresh(&own, MIB, find_outermost_frame, &across));
    CHECK(direct == across);
}
