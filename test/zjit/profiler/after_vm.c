/* Once Ruby has freed its VM, prints what is left that a signal could reach. */
#include <ruby.h>

#include <signal.h>
#include <stdio.h>

#include "zjit_lens.h"

static const zjit_lens_api *lens;
static stack_t rubys;

static void
report(void)
{
    char line[256];
    int timers = 0;
    stack_t stack;
    zjit_lens_info info;
    FILE *file = fopen("/proc/self/timers", "r");
    while (fgets(line, sizeof line, file)) timers += !!strstr(line, "/tid.");
    sigaltstack(NULL, &stack);
    printf("%d timers, walker %s, %s signal stack\n", timers, lens->status_name(lens->describe(&info)),
           stack.ss_sp == rubys.ss_sp ? "a freed" : "its own");
}

static VALUE
watch(VALUE self)
{
    zjit_lens_find(&lens);
    sigaltstack(NULL, &rubys);
    atexit(report);
    return Qnil;
}

void
Init_after_vm(void)
{
    rb_define_global_function("report_after_vm", watch, 0);
}
