/* The least that sampling by signal can cost: a timer, and a handler that only counts. */
#define _GNU_SOURCE
#include <ruby.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static volatile long count;
static timer_t timer;

static void
handle(int signal, siginfo_t *info, void *context)
{
    count++;
}

static VALUE
start(VALUE self, VALUE hz)
{
    struct timespec interval = {0, 1000000000 / NUM2LONG(hz)};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, ._sigev_un._tid = gettid()};
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    count = 0;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer)) rb_sys_fail("timer_create");
    timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);
    return Qnil;
}

static VALUE
stop(VALUE self)
{
    timer_delete(timer);
    return LONG2NUM(count);
}

void
Init_empty_handler(void)
{
    VALUE module = rb_define_module("EmptyHandler");
    rb_define_module_function(module, "start", start, 1);
    rb_define_module_function(module, "stop", stop, 0);
}
