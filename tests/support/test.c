#include "support/test.h"

#include <CUnit/Basic.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

static struct {
    const char *name;
    void (*run)(void);
} tests[1024];
static size_t test_count;

/* CUnit is not thread-safe, so only the main thread reports to it. Other threads' passes go through
 * one relaxed flag, which cannot order anything and so hides no race from ThreadSanitizer. */
static _Thread_local bool is_main_thread;
static atomic_bool passed_elsewhere;

void register_test(const char *name, void (*run)(void)) {
    if (test_count == COUNT_OF(tests)) abort();
    tests[test_count].name = name;
    tests[test_count++].run = run;
}

void check_passed(const char *text, const char *file, unsigned line) {
    if (is_main_thread)
        CU_assertImplementation(CU_TRUE, line, text, file, "", CU_FALSE);
    else if (!atomic_load_explicit(&passed_elsewhere, memory_order_relaxed))
        atomic_store_explicit(&passed_elsewhere, true, memory_order_relaxed);
}

/* CUnit's own fatal checks longjmp, which would leave forks unjoined. */
void check_failed(const char *text, const char *file, unsigned line) {
    fprintf(stderr, "%s:%u: failed: %s\n", file, line, text);
    _exit(1);
}

void check_equal(long long got, long long wanted, const char *text, const char *file,
                 unsigned line) {
    if (got != wanted) fprintf(stderr, "got %lld, wanted %lld\n", got, wanted);
    check(got == wanted, text, file, line);
}

uint64_t random_below(uint64_t *state, uint64_t bound) {
    uint64_t x = *state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return (x ^ x >> 31) % bound;
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void busy_for_ns(uint64_t nanoseconds) {
    for (uint64_t end = now_ns() + nanoseconds; now_ns() < end;) continue;
}

pthread_t start_thread(void *(*fn)(void *), void *arg, size_t stack_size) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_size) pthread_attr_setstacksize(&attributes, stack_size);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, fn, arg) != 0) abort();
    pthread_attr_destroy(&attributes);
    return thread;
}

struct child run_in_child(void (*fn)(void)) {
    FILE *errors = tmpfile();
    fflush(stdout);
    pid_t pid = errors ? fork() : -1;
    if (pid < 0) abort();
    if (pid == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(fileno(errors), STDERR_FILENO);
        fn();
        _exit(0);
    }
    struct child child = {0};
    waitpid(pid, &child.status, 0);
    if (pread(fileno(errors), child.errors, sizeof child.errors - 1, 0) < 0) abort();
    fclose(errors);
    fputs(child.errors, stdout);
    fflush(stdout);
    return child;
}

void check_aborts(void (*fn)(void), const char *message) {
    struct child child = run_in_child(fn);
    CHECK(WIFSIGNALED(child.status) && WTERMSIG(child.status) == SIGABRT);
    const char *found = strstr(child.errors, message);
    CHECK(found && found < strchr(child.errors, '\n'));
}

int main(int argc, char **argv) {
    is_main_thread = true;
    CU_initialize_registry();
    CU_pSuite suite = CU_add_suite("tine", NULL, NULL);
    for (size_t i = 0; argc == 2 && i < test_count; i++)
        if (strcmp(tests[i].name, argv[1]) == 0) CU_add_test(suite, tests[i].name, tests[i].run);
    CU_basic_set_mode(CU_BRM_SILENT);
    CU_basic_run_tests();
    bool checked_something = CU_get_number_of_asserts() > 0 || passed_elsewhere;
    bool passed = CU_get_number_of_tests_run() == 1 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    if (!passed) fputs("give the name of exactly one test\n", stderr);
    if (passed && !checked_something) fputs("the test checked nothing\n", stderr);
    return !(passed && checked_something);
}
