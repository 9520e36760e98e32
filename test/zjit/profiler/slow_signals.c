/* Preloaded, it makes each signal take SIGNAL_US microseconds, as signals can on an overloaded virtual machine.
 * Every path through the sampler's handler asks where errno is. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

static long
now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int *
__errno_location(void)
{
    static int *(*original)(void);
    stack_t stack;
    if (!original) original = dlsym(RTLD_NEXT, "__errno_location");
    if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_ONSTACK) {
        for (long end = now_ns() + atol(getenv("SIGNAL_US")) * 1000; now_ns() < end;) {}
    }
    return original();
}
