/* Preloaded into Ruby, it gives the main thread a large painted alternate stack, and prints at exit how many bytes
 * Ruby asked for and how many were used. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAINT 0xa5

static unsigned char painted[1 << 20];
static size_t asked;

int sigaltstack(const stack_t *stack, stack_t *old)
{
    stack_t large = {.ss_sp = painted, .ss_size = sizeof painted};
    if (stack && !asked && !(stack->ss_flags & SS_DISABLE)) {
        asked = stack->ss_size;
        memset(painted, PAINT, sizeof painted);
        stack = &large;
    }
    return syscall(SYS_sigaltstack, stack, old);
}

__attribute__((destructor)) static void report(void)
{
    size_t clean = 0;
    while (clean < sizeof painted && painted[clean] == PAINT)
        clean++;
    fprintf(stderr, "[%zu, %zu]\n", asked, sizeof painted - clean);
}
