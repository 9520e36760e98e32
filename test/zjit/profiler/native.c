/* Native code as libraries have it: it computes, blocks without retrying, and masks signals. */
#include <ruby.h>
#include <ruby/thread.h>

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "../walk/poison.h"

struct call { const char *name; long ms; int error; };

static long
cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int
compute(long ms)
{
    for (long deadline = cpu_ns() + ms * 1000000; cpu_ns() < deadline;) {
        for (volatile int i = 0; i < 10000; i++) {}
    }
    return 0;
}

static int
wait_in_epoll(long ms, const sigset_t *mask)
{
    struct epoll_event event;
    int fd = epoll_create1(0);
    int result = mask ? epoll_pwait(fd, &event, 1, (int)ms, mask) : epoll_wait(fd, &event, 1, (int)ms), error = errno;
    close(fd);
    errno = error;
    return result;
}

static int
sleep_until(long ms)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_nsec += ms * 1000000;
    end = (struct timespec){end.tv_sec + end.tv_nsec / 1000000000, end.tv_nsec % 1000000000};
    return -(errno = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL));
}

/* A call that the kernel restarts by itself. */
static int
read_timer(long ms)
{
    uint64_t count;
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(fd, 0, &(struct itimerspec){.it_value = {ms / 1000, ms % 1000 * 1000000}}, NULL);
    int result = (int)read(fd, &count, sizeof count), error = errno;
    close(fd);
    errno = error;
    return result;
}

/* The same call on a socket with a timeout, which the kernel does not restart. Running out of time is success. The
 * kernel counts it in ticks of up to 10 ms, and can be a tick early. */
static int
read_socket(long ms)
{
    struct timeval timeout = {(ms + 20) / 1000, (ms + 20) % 1000 * 1000};
    int fds[2];
    char byte;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds)) return -1;
    setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    int result = (int)readv(fds[0], &(struct iovec){&byte, 1}, 1), error = errno;
    close(fds[0]);
    close(fds[1]);
    errno = error;
    return error == EAGAIN ? 0 : result;
}

static void *
nap(void *ms)
{
    usleep((long)ms * 1000);
    return NULL;
}

/* A futex wait, as for a contended lock. The kernel restarts it after each signal. */
static int
wait_for_thread(long ms)
{
    pthread_t thread;
    return -(errno = pthread_create(&thread, NULL, nap, (void *)ms) ?: pthread_join(thread, NULL));
}

static void *
perform(void *data)
{
    struct call *call = data;
    struct timeval timeout = {call->ms / 1000, call->ms % 1000 * 1000};
    struct timespec span = {timeout.tv_sec, timeout.tv_usec * 1000};
    sigset_t none;
    sigemptyset(&none);
    int result = !strcmp(call->name, "poll")        ? poll(NULL, 0, (int)call->ms)
                 : !strcmp(call->name, "select")    ? select(0, NULL, NULL, NULL, &timeout)
                 : !strcmp(call->name, "nanosleep") ? nanosleep(&span, NULL)
                 : !strcmp(call->name, "deadline")  ? sleep_until(call->ms)
                 : !strcmp(call->name, "read")      ? read_timer(call->ms)
                 : !strcmp(call->name, "readv")     ? read_socket(call->ms)
                 : !strcmp(call->name, "epoll")     ? wait_in_epoll(call->ms, NULL)
                 : !strcmp(call->name, "pepoll")    ? wait_in_epoll(call->ms, &none)
                 : !strcmp(call->name, "ppoll")     ? ppoll(NULL, 0, &span, &none)
                 : !strcmp(call->name, "pselect")   ? pselect(0, NULL, NULL, NULL, &span, &none)
                 : !strcmp(call->name, "suspend")   ? sigsuspend(&none)
                 : !strcmp(call->name, "lock")      ? wait_for_thread(call->ms)
                                                    : compute(call->ms);
    call->error = result < 0 ? errno : 0;
    return NULL;
}

/* Native.with_gvl(name, ms) returns errno, or 0. */
static VALUE
with_gvl(VALUE self, VALUE name, VALUE ms)
{
    struct call call = {rb_id2name(SYM2ID(name)), NUM2LONG(ms), 0};
    perform(&call);
    return INT2FIX(call.error);
}

static VALUE
without_gvl(VALUE self, VALUE name, VALUE ms)
{
    struct call call = {rb_id2name(SYM2ID(name)), NUM2LONG(ms), 0};
    rb_thread_call_without_gvl(perform, &call, NULL, NULL);
    return INT2FIX(call.error);
}

struct target { pthread_t thread; long tid; stack_t signal_stack; };

/* Sends SIGUSR1 once the target is blocked inside a handler, which is where the sampler finishes a call. */
static void *
interrupt(void *data)
{
    struct target *target = data;
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%ld/syscall", target->tid);
    for (uintptr_t sp = 0; sp - (uintptr_t)target->signal_stack.ss_sp >= target->signal_stack.ss_size; usleep(100)) {
        FILE *file = fopen(path, "r");
        if (fscanf(file, "%*d %*x %*x %*x %*x %*x %*x %lx", &sp) != 1) sp = 0;
        fclose(file);
    }
    pthread_kill(target->thread, SIGUSR1);
    return NULL;
}

/* Native.interrupted(name, ms) is with_gvl, with one signal sent during the call. */
static VALUE
interrupted(VALUE self, VALUE name, VALUE ms)
{
    struct target target = {pthread_self(), syscall(SYS_gettid), {0}};
    pthread_t sender;
    sigaltstack(NULL, &target.signal_stack);
    pthread_create(&sender, NULL, interrupt, &target);
    VALUE error = with_gvl(self, name, ms);
    pthread_join(sender, NULL);
    return error;
}

static void *
signal_soon(void *thread)
{
    usleep(rand() % 200);
    pthread_kill((pthread_t)thread, SIGUSR2);
    return NULL;
}

/* A tick is pending by the time that this returns. */
static void
handle_slowly(int number)
{
    for (long deadline = cpu_ns() + 200000; cpu_ns() < deadline;) {}
}

/* Native.await_signal(way, name) waits as programs do that must not miss a signal: only the call lets it through. */
static VALUE
await_signal(VALUE self, VALUE way, VALUE name)
{
    struct sigaction action = {.sa_handler = handle_slowly};
    sigset_t only;
    pthread_t sender;
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR2, &action, NULL);
    sigemptyset(&only);
    sigaddset(&only, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    pthread_create(&sender, NULL, signal_soon, (void *)pthread_self());
    VALUE error = rb_funcall(self, SYM2ID(way), 2, name, INT2FIX(5000));
    pthread_join(sender, NULL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    return error;
}

static VALUE
block_signals(VALUE self)
{
    sigset_t all;
    sigfillset(&all);
    return INT2FIX(pthread_sigmask(SIG_BLOCK, &all, NULL));
}

/* As a container's filter does, for this process alone. Returns whether the kernel took the filter. */
static VALUE
forbid_perf_events(VALUE self)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) ? Qfalse : Qtrue;
}

static VALUE
poison(VALUE self)
{
    poison_all((uintptr_t)RTYPEDDATA_GET_DATA(rb_thread_current()));
    return Qnil;
}

static VALUE
define_compute(VALUE self, VALUE name)
{
    rb_define_singleton_method(self, StringValueCStr(name), with_gvl, 2);
    return Qnil;
}

void
Init_native(void)
{
    VALUE native = rb_define_module("Native");
    rb_define_module_function(native, "with_gvl", with_gvl, 2);
    rb_define_module_function(native, "without_gvl", without_gvl, 2);
    rb_define_module_function(native, "interrupted", interrupted, 2);
    rb_define_module_function(native, "await_signal", await_signal, 2);
    rb_define_module_function(native, "block_signals", block_signals, 0);
    rb_define_module_function(native, "forbid_perf_events", forbid_perf_events, 0);
    rb_define_module_function(native, "define_compute", define_compute, 1);
    rb_define_module_function(native, "poison", poison, 0);
}
