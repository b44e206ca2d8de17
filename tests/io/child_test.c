#include <signal.h>
#include <sys/wait.h>

#include "support/descriptors.h"

static pid_t child;

static int wait_for_child(tine_time deadline) { return tine_child_wait(child, deadline); }

static void capture(const char *const *argv, tine_child_options options, char text[static 256]) {
    int ends[2];
    CHECK_EQUAL(pipe2(ends, O_CLOEXEC), 0);
    options.output = ends[1];
    CHECK((child = tine_child_start(argv, &options)) > 0);
    CLOSE(ends[1]);
    size_t size;
    CHECK_EQUAL(tine_read_all(ends[0], text, 255, &size, TINE_FOREVER), -EPIPE);
    text[size] = '\0';
    CLOSE(ends[0]);
}

static void run_shell(void) {
    char text[256];
    capture(
        (const char *[]){"sh", "-c", "echo \"$1\" $WORD; pwd >&2; exit 3", "sh", "$(a; b)", NULL},
        (tine_child_options){
            .errors = 1, .directory = "/", .environment = (const char *[]){"WORD=w", NULL}},
        text);
    CHECK(strcmp(text, "$(a; b) w\n/\n") == 0);
    int status = wait_for_child(TINE_FOREVER);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    CHECK_EQUAL(wait_for_child(TINE_FOREVER), -ECHILD);
}

TEST(child_gets_its_arguments_and_streams_and_gives_its_status) { in_every_context(run_shell); }

static int kill_child(void *unused) {
    tine_sleep(2 * TINE_MS);
    return kill(child, SIGTERM) + (unused != NULL);
}

TEST(wait_for_a_child_waits_also_when_descriptors_are_short) {
    for (int is_short = 0; is_short < 2; is_short++) {
        child = tine_child_start((const char *[]){"sleep", "100", NULL}, NULL);
        exhaust_descriptors(is_short);
        check_waits(wait_for_child);
        TINE_SCOPE(scope);
        SPAWN(scope, kill_child, NULL);
        CHECK_EQUAL(WTERMSIG(wait_for_child(TINE_FOREVER)), SIGTERM);
    }
    exhaust_descriptors(false);
}

TEST_ONCE(child_can_lead_a_process_group) {
    child = tine_child_start((const char *[]){"sleep", "100", NULL},
                             &(tine_child_options){.own_group = true});
    WAIT_UNTIL(kill(-child, SIGKILL) == 0);
    CHECK_EQUAL(WTERMSIG(wait_for_child(TINE_FOREVER)), SIGKILL);
}

static char masks[256];

static void read_childs_masks(void) {
    capture(
        (const char *[]){"grep", "-E", "^(SigBlk|Cpus_allowed_list)", "/proc/self/status", NULL},
        (tine_child_options){0}, masks);
    CHECK_EQUAL(wait_for_child(TINE_FOREVER), 0);
}

TEST_ONCE(child_of_a_pinned_worker_has_the_programs_masks) {
    setenv("TINE_PIN", "on", 1);
    in_coroutine(read_childs_masks);
    char own[8192] = "";
    int fd = open("/proc/thread-self/status", O_RDONLY);
    CHECK(read(fd, own, sizeof own - 1) > 0);
    char *second = strchr(masks, '\n');
    CHECK(second && strstr(own, second));
    *second = '\0';
    CHECK(strstr(own, masks));
}

TEST_ONCE(program_that_cannot_be_run_gives_the_cause) {
    const char *const program[] = {"true", NULL};
    CHECK_EQUAL(tine_child_start((const char *[]){NULL}, NULL), -EINVAL);
    CHECK_EQUAL(tine_child_wait(-1, TINE_FOREVER), -EINVAL);
    CHECK_EQUAL(tine_child_start(program, &(tine_child_options){.input = -1}), -EBADF);
#ifndef TESTS_EMULATED /* qemu's vfork is a fork, through which posix_spawn hears nothing */
    CHECK_EQUAL(tine_child_start((const char *[]){"tine-no-such-program", NULL}, NULL), -ENOENT);
    CHECK_EQUAL(tine_child_start((const char *[]){"/etc/passwd", NULL}, NULL), -EACCES);
    CHECK_EQUAL(tine_child_start(program, &(tine_child_options){.directory = "/tine-missing"}),
                -ENOENT);
#endif
}
