/*
 * Recorder: walks the stack from a signal handler, after every machine instruction (Recorder.step) or on a timer
 * (Recorder.sample), and keeps each distinct result.
 */
#define _GNU_SOURCE 1
#include <ruby.h>
#include <ruby/debug.h>
#include <ruby/thread.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include "frames.h"
#include "poison.h"

enum { MAX_DEPTH = 96, MAX_FRAMES = 1 << 21, MAX_WALKS = 1 << 17, MAX_EVENTS = 1 << 22 };

/* A distinct result. */
static struct walk { int status; uint32_t first, count, in_gc; uint64_t times; } walks[MAX_WALKS];
static uint32_t walk_index[2 * MAX_WALKS];
static zjit_lens_frame frames[MAX_FRAMES];
/* A thread's result changed, or with every_step, it executed an instruction. */
static struct event { uint32_t thread, walk; uintptr_t pc, cfp; VALUE stock_frame; int stock_line; } events[MAX_EVENTS];
static size_t walk_count, frame_count, event_count;
static int thread_count, every_step;
static volatile long budget, taken;
static uintptr_t main_thread;
static atomic_flag busy;
static __thread struct { int number, signals; long row_began; uint32_t walk; struct vm_view vm; } this_thread
    __attribute__((tls_model("initial-exec")));

static uint32_t
intern(int status, const zjit_lens_stack *stack)
{
    const zjit_lens_frame *new = &frames[frame_count];
    uint32_t in_gc = stack->flags & ZJIT_LENS_STACK_IN_GC;
    uint64_t hash = status;
    for (size_t i = 0; i < stack->count; i++) hash = (hash + new[i].pc + new[i].method) * 0x9e3779b97f4a7c15;
    for (uint32_t slot = hash >> 46;; slot = (slot + 1) % (2 * MAX_WALKS)) {
        struct walk *old = &walks[walk_index[slot]];
        if (!walk_index[slot]) {
            walks[++walk_count] = (struct walk){status, frame_count, stack->count, in_gc, 0};
            frame_count += stack->count;
            return walk_index[slot] = walk_count;
        }
        if (old->status == status && old->count == stack->count && old->in_gc == in_gc &&
            !memcmp(&frames[old->first], new, stack->count * sizeof *new)) return walk_index[slot];
    }
}

static int
record(void *ucontext, uintptr_t pc, zjit_lens_stack *stack)
{
    int saved_errno = errno, status = ZJIT_LENS_NO_STACK;
    while (atomic_flag_test_and_set(&busy)) sched_yield();
    if (frame_count + MAX_DEPTH > MAX_FRAMES || walk_count + 1 == MAX_WALKS || event_count == MAX_EVENTS) budget = 0;
    if (budget > 0) {
        VALUE objects[MAX_DEPTH];
        int lines[MAX_DEPTH];
        lens->profile_frames(0, MAX_DEPTH, objects, lines);
        status = lens->walk(ucontext, &frames[frame_count], MAX_DEPTH, stack);
        uint32_t walk = intern(status, stack);
        walks[walk].times++;
        if (!this_thread.number) this_thread.number = ++thread_count;
        if (pc && (every_step || walk != this_thread.walk)) {
            struct event *event = &events[event_count++];
            *event = (struct event){this_thread.number, walk, pc, top_frame(main_thread), 0, 0};
            if (every_step) rb_profile_frames(0, 1, &event->stock_frame, &event->stock_line);
        }
        this_thread.walk = walk;
        budget--;
        taken++;
    }
    atomic_flag_clear(&busy);
    errno = saved_errno;
    return status;
}

/* No handler may interrupt another, since each takes `busy`. */
static void
handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART | flags};
    sigaddset(&action.sa_mask, SIGPROF);
    sigaction(signal, &action, NULL);
}

static void
create_timer(timer_t *timer)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = gettid()};
    event.sigev_value.sival_ptr = timer;
    if (timer_create(CLOCK_MONOTONIC, &event, timer)) abort();
}

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100, BURST = 1000 };

/* A trap while SIGTRAP is blocked is fatal, so each change of the signal mask is carried out here, less SIGTRAP. */
static void
emulate_sigprocmask(ucontext_t *context)
{
    greg_t *r = context->uc_mcontext.gregs;
    const unsigned char *next = (const unsigned char *)r[REG_RIP];
    if (r[REG_RAX] != SYS_rt_sigprocmask || next[0] != 0x0f || next[1] != 0x05) return;
    uint64_t *mask = (uint64_t *)&context->uc_sigmask, old = *mask, *set = (uint64_t *)r[REG_RSI];
    if (set) *mask = r[REG_RDI] == SIG_BLOCK ? old | *set : r[REG_RDI] == SIG_UNBLOCK ? old & ~*set : *set;
    *mask &= ~(1 << (SIGTRAP - 1));
    if (r[REG_RDX]) *(uint64_t *)r[REG_RDX] = old;
    r[REG_RAX] = 0;
    r[REG_RIP] += 2;
}

static long pause_ns;
static timer_t pause_timer;

static void
on_trap(int signal, siginfo_t *info, void *ucontext)
{
    greg_t *registers = ((ucontext_t *)ucontext)->uc_mcontext.gregs;
    zjit_lens_stack stack;
    int status = record(ucontext, registers[REG_RIP], &stack);
    if (status == ZJIT_LENS_OK && !every_step) poison_unused(&this_thread.vm, stack.thread_id);
    emulate_sigprocmask(ucontext);
    if (budget <= 0) registers[REG_EFL] &= ~TRAP_FLAG;
    if (budget > 0 && pause_ns && this_thread.number == 1 && taken % BURST == 0) {
        registers[REG_EFL] &= ~TRAP_FLAG;
        this_thread.vm = (struct vm_view){0};
        timer_settime(pause_timer, 0, &(struct itimerspec){.it_value = {0, pause_ns}}, NULL);
    }
}

static void
end_pause(int signal, siginfo_t *info, void *ucontext)
{
    ucontext_t *context = ucontext;
    sigdelset(&context->uc_sigmask, SIGTRAP);
    if (budget > 0) context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

static VALUE
step_through_block(VALUE most_steps)
{
    handle(SIGTRAP, on_trap, 0);
    budget = NUM2LONG(most_steps);
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "memory", "cc");
    rb_yield(Qnil);
    budget = 0;
    return Qnil;
}

/*
 * Recorder.step(most_steps, pause_ns) { ... }. Threads that the block starts inherit the trap flag. Unless pause_ns
 * is 0, the main thread runs freely for that long after every BURST steps.
 */
static VALUE
step(VALUE self, VALUE most_steps, VALUE pause)
{
    pause_ns = NUM2LONG(pause);
    handle(SIGPROF, end_pause, 0);
    create_timer(&pause_timer);
    poison_all(main_thread);
    return step_through_block(most_steps);
}

/* Recorder.log(most_steps) { ... } keeps every step, and what rb_profile_frames says there; hence no poison. */
static VALUE
log_steps(VALUE self, VALUE most_steps)
{
    every_step = 1;
    return step_through_block(most_steps);
}
#endif

static long interval_ns;
static pid_t first_thread, latest_thread;
static timer_t first_timer, latest_timer;

enum { SIGNALS_IN_A_ROW = 64, REST_SHARE = 8 };

/*
 * Where a signal takes longer than the interval, the next is always pending and the thread never runs. So after each
 * row of signals the timer rests for a share of the time that the row took, which is the cost of several signals.
 */
static void
rest(timer_t timer)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long now = time.tv_sec * 1000000000 + time.tv_nsec;
    if (this_thread.signals++ == 0) this_thread.row_began = now;
    if (this_thread.signals < SIGNALS_IN_A_ROW) return;
    long ns = interval_ns + (now - this_thread.row_began) / REST_SHARE;
    timer_settime(timer, 0, &(struct itimerspec){{0, interval_ns}, {ns / 1000000000, ns % 1000000000}}, NULL);
    this_thread.signals = 0;
}

static void
on_timer(int signal, siginfo_t *info, void *ucontext)
{
    zjit_lens_stack stack;
    int saved_errno = errno;
    record(ucontext, 0, &stack);
    rest(*(timer_t *)info->si_value.sival_ptr);
    errno = saved_errno;
}

static void
start_timer(timer_t *timer)
{
    create_timer(timer);
    timer_settime(*timer, 0, &(struct itimerspec){{0, interval_ns}, {0, interval_ns}}, NULL);
}

/* The second timer follows the newest thread to run, and stays on it right through its exit. */
static void
on_resume(rb_event_flag_t event, const rb_internal_thread_event_data_t *data, void *unused)
{
    if (gettid() == first_thread || gettid() == latest_thread) return;
    if (latest_thread) timer_delete(latest_timer);
    latest_thread = gettid();
    start_timer(&latest_timer);
}

/* Recorder.sample(hz) { ... }, on the alternate signal stack, which Ruby frees when a thread ends. */
static VALUE
sample(VALUE self, VALUE hz)
{
    handle(SIGPROF, on_timer, SA_ONSTACK);
    interval_ns = 1000000000 / NUM2LONG(hz);
    budget = LONG_MAX;
    first_thread = gettid();
    start_timer(&first_timer);
    rb_internal_thread_event_hook_t *hook = rb_internal_thread_add_event_hook(on_resume, RUBY_INTERNAL_THREAD_EVENT_RESUMED, NULL);
    rb_yield(Qnil);
    rb_internal_thread_remove_event_hook(hook);
    if (latest_thread) timer_delete(latest_timer);
    timer_delete(first_timer);
    budget = 0;
    return Qnil;
}

/* [{status:, in_gc:, times:, frames:}], after a nil at index 0. */
static VALUE
get_walks(VALUE self)
{
    VALUE list = rb_ary_new_from_args(1, Qnil);
    for (struct walk *walk = &walks[1]; walk <= &walks[walk_count]; walk++) {
        VALUE hash = rb_hash_new();
        SET(hash, "status", status_symbol(walk->status));
        SET(hash, "in_gc", walk->in_gc ? Qtrue : Qfalse);
        SET(hash, "times", ULONG2NUM(walk->times));
        SET(hash, "frames", resolve_all(&frames[walk->first], walk->count));
        rb_ary_push(list, hash);
    }
    return list;
}

/* [[thread, index into walks, machine pc, the main thread's cfp, rb_profile_frames' label, its line]] */
static VALUE
get_events(VALUE self)
{
    VALUE list = rb_ary_new();
    for (struct event *e = events; e < &events[event_count]; e++) {
        VALUE label = e->stock_frame ? rb_profile_frame_full_label(e->stock_frame) : Qnil;
        rb_ary_push(list, rb_ary_new_from_args(6, INT2FIX(e->thread), INT2FIX(e->walk), LONG2NUM(e->pc), LONG2NUM(e->cfp),
                                               label, INT2FIX(e->stock_line)));
    }
    return list;
}

static VALUE
get_taken(VALUE self)
{
    return LONG2NUM(taken);
}

static VALUE
read_code(VALUE self, VALUE address, VALUE length)
{
    return rb_str_new((const char *)NUM2LONG(address), NUM2LONG(length));
}

static void
mark(void *unused)
{
    lens->mark(frames, frame_count + MAX_DEPTH);
}

void
Init_recorder(void)
{
    static const rb_data_type_t root = {.wrap_struct_name = "recorder", .function.dmark = mark};
    VALUE module = rb_define_module("Recorder");
    find_lens();
    main_thread = (uintptr_t)RTYPEDDATA_DATA(rb_thread_current());
    rb_gc_register_mark_object(TypedData_Wrap_Struct(0, &root, frames));
#ifdef __x86_64__
    rb_define_module_function(module, "step", step, 2);
    rb_define_module_function(module, "log", log_steps, 1);
#endif
    rb_define_module_function(module, "sample", sample, 1);
    rb_define_module_function(module, "taken", get_taken, 0);
    rb_define_module_function(module, "walks", get_walks, 0);
    rb_define_module_function(module, "events", get_events, 0);
    rb_define_module_function(module, "read_code", read_code, 2);
}
