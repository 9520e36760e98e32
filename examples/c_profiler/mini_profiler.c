/*
 * A whole CPU profiler on zjit_lens.h, as a Ruby extension.
 *
 *     require "zjit/lens"
 *     require "mini_profiler"
 *     MiniProfiler.run { work }.tally  # => {"<main>:3 [interpreter];Object#work:1 [zjit]" => 250, ...}
 */
#include <ruby.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include "zjit_lens.h"

enum { MAX_SAMPLES = 2048, MAX_DEPTH = 64 };

static const zjit_lens_api *lens;
static zjit_lens_frame frames[MAX_SAMPLES][MAX_DEPTH];
static struct { int status; zjit_lens_stack stack; } samples[MAX_SAMPLES];
static atomic_int taken;

static void
on_signal(int signal, siginfo_t *info, void *ucontext)
{
    int i = atomic_fetch_add(&taken, 1);
    if (i < MAX_SAMPLES) samples[i].status = lens->walk(ucontext, frames[i], MAX_DEPTH, &samples[i].stack);
}

static VALUE
set_timer(VALUE microseconds)
{
    struct itimerval timer = {{0, FIX2INT(microseconds)}, {0, FIX2INT(microseconds)}};
    setitimer(ITIMER_PROF, &timer, NULL);
    return Qnil;
}

/* One line of collapsed-stack text, outermost frame first. A sample without a stack is shown, not dropped. */
static VALUE
describe(int i)
{
    static const char *const tiers[] = {"interpreter", "zjit", "yjit", "cfunc", "unknown"};
    VALUE parts = rb_ary_new();
    if (samples[i].status != ZJIT_LENS_OK) rb_ary_push(parts, rb_sprintf("(%s)", lens->status_name(samples[i].status)));
    for (size_t depth = samples[i].stack.count; depth-- > 0;) {
        const zjit_lens_frame *frame = &frames[i][depth];
        zjit_lens_location at;
        char text[8192];
        int status = lens->resolve(frame, &at, text, sizeof text);
        const char *label = status == ZJIT_LENS_OK ? at.label : lens->status_name(status);
        rb_ary_push(parts, rb_sprintf("%s:%d [%s]", label, at.line, tiers[frame->tier]));
    }
    return rb_ary_join(parts, rb_str_new_cstr(";"));
}

static VALUE
run(VALUE self)
{
    VALUE lines = rb_ary_new();
    taken = 0;
    set_timer(INT2FIX(4000));
    rb_ensure(rb_yield, Qnil, set_timer, INT2FIX(0));
    for (int i = 0; i < taken && i < MAX_SAMPLES; i++) rb_ary_push(lines, describe(i));
    return lines;
}

void
Init_mini_profiler(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    int status = zjit_lens_find(&lens);
    if (status != ZJIT_LENS_OK) rb_raise(rb_eLoadError, "no zjit-lens API (status %d): require \"zjit/lens\" first", status);

    zjit_lens_info info;
    if (lens->describe(&info) != ZJIT_LENS_OK) rb_raise(rb_eLoadError, "zjit-lens is inactive: %s", info.reason);

    /* Sampled code may be removed or moved before it is resolved. */
    lens->retain(frames[0], MAX_SAMPLES * MAX_DEPTH);
    sigaction(SIGPROF, &action, NULL);
    rb_define_module_function(rb_define_module("MiniProfiler"), "run", run, 0);
}
