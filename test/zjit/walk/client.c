/* Client: the C API, call by call, as a profiler that knows only the header would use it. */
#define _GNU_SOURCE 1
#include <ruby.h>
#include <ruby/debug.h>
#include <ruby/thread.h>
#include <pthread.h>
#include <signal.h>
#include "frames.h"

enum { ROOM = 16384 };

static VALUE
describe_walk(int status, const zjit_lens_frame *frames, const zjit_lens_stack *stack)
{
    VALUE hash = rb_hash_new();
    SET(hash, "status", status_symbol(status));
    SET(hash, "omitted", SIZET2NUM(stack->omitted));
    SET(hash, "thread", stack->thread ? rb_obj_id(stack->thread) : Qnil);
    SET(hash, "thread_id", ULL2NUM(stack->thread_id));
    SET(hash, "fiber_id", ULL2NUM(stack->fiber_id));
    SET(hash, "ractor_id", UINT2NUM(stack->ractor_id));
    SET(hash, "has_gvl", stack->flags & ZJIT_LENS_STACK_HAS_GVL ? Qtrue : Qfalse);
    SET(hash, "frames", resolve_all(frames, stack->count));
    return hash;
}

struct request { zjit_lens_frame *frames; size_t capacity; zjit_lens_stack stack; int status; };

static void
on_signal(int signal, siginfo_t *info, void *ucontext)
{
    struct request *request = info->si_value.sival_ptr;
    request->status = lens->walk(ucontext, request->frames, request->capacity, &request->stack);
}

static void *
walk_in_handler(void *request)
{
    pthread_sigqueue(pthread_self(), SIGPROF, (union sigval){.sival_ptr = request});
    return NULL;
}

/* Client.walk(capacity = ROOM, thread = this one, from a signal handler) */
static VALUE
walk(int argc, VALUE *argv, VALUE self)
{
    size_t capacity = argc > 0 ? NUM2SIZET(argv[0]) : ROOM;
    struct request request = {.frames = calloc(capacity + 1, sizeof(zjit_lens_frame)), .capacity = capacity};
    if (argc > 1) request.status = lens->walk_thread(argv[1], request.frames, capacity, &request.stack);
    else walk_in_handler(&request);
    if (request.frames[capacity].iseq || request.frames[capacity].method) abort();
    lens->retain(request.frames, capacity);
    VALUE result = describe_walk(request.status, request.frames, &request.stack);
    lens->release(request.frames);
    free(request.frames);
    return result;
}

static zjit_lens_frame kept[64];
static struct request kept_request = {.frames = kept, .capacity = 64};

static VALUE
keep(VALUE self)
{
    lens->retain(kept, 64);
    walk_in_handler(&kept_request);
    return Qnil;
}

static VALUE
get_kept(VALUE self)
{
    return describe_walk(kept_request.status, kept, &kept_request.stack);
}

/* The exit of the innermost kept frame that has one: [label, line, counter]. */
static VALUE
kept_exit(VALUE self)
{
    for (size_t i = 0; i < kept_request.stack.count; i++) {
        zjit_lens_exit exit;
        char text[4096];
        if (!(kept[i].flags & ZJIT_LENS_FRAME_EXITED) || lens->resolve_exit(kept[i].exit_id, &exit, text, sizeof text)) continue;
        return rb_ary_new_from_args(3, rb_str_new_cstr(exit.location.label), INT2NUM(exit.location.line), rb_str_new_cstr(exit.counter));
    }
    return Qnil;
}

/* Client.profile_frames(start, limit): what the drop-in and rb_profile_frames give, each as [[label, line]]. */
static VALUE
profile_frames(VALUE self, VALUE start, VALUE limit)
{
    int (*const readers[])(int, int, VALUE *, int *) = {lens->profile_frames, rb_profile_frames};
    VALUE both = rb_ary_new();
    for (int reader = 0; reader < 2; reader++) {
        VALUE objects[256], list = rb_ary_new();
        int lines[256], count = readers[reader](NUM2INT(start), NUM2INT(limit), objects, lines);
        for (int i = 0; i < count; i++) rb_ary_push(list, rb_assoc_new(rb_profile_frame_full_label(objects[i]), INT2NUM(lines[i])));
        rb_ary_push(both, list);
    }
    return both;
}

static VALUE
describe(VALUE self)
{
    zjit_lens_info info;
    VALUE hash = rb_hash_new();
    SET(hash, "status", status_symbol(lens->describe(&info)));
    SET(hash, "release", rb_str_new_cstr(info.release));
    SET(hash, "reason", info.reason ? rb_str_new_cstr(info.reason) : Qnil);
    SET(hash, "host", UINT2NUM(info.host));
    SET(hash, "guarantees", UINT2NUM(info.guarantees));
    return hash;
}

static volatile int stop_walking;
struct tally { long whole, compacting, other; };

static void *
walk_until_stopped(void *data)
{
    struct tally *tally = data;
    zjit_lens_frame frames[64];
    zjit_lens_stack stack;
    size_t depth = 0;
    while (!stop_walking) {
        int status = lens->walk(NULL, frames, 64, &stack);
        if (!depth) depth = stack.count;
        if (status == ZJIT_LENS_COMPACTING) tally->compacting++;
        else if (status == ZJIT_LENS_OK && stack.count == depth && !(stack.flags & ZJIT_LENS_STACK_HAS_GVL)) tally->whole++;
        else tally->other++;
    }
    return NULL;
}

/* Walks its own stack over and over without the GVL, until Client.stop. Returns [whole, compacting, other]. */
static VALUE
walk_without_gvl(VALUE self)
{
    struct tally tally = {0};
    rb_thread_call_without_gvl(walk_until_stopped, &tally, NULL, NULL);
    return rb_ary_new_from_args(3, LONG2NUM(tally.whole), LONG2NUM(tally.compacting), LONG2NUM(tally.other));
}

static VALUE
stop(VALUE self)
{
    stop_walking = 1;
    return Qnil;
}

static void
print_status_at_exit(void)
{
    walk_in_handler(&kept_request);
    puts(lens->status_name(kept_request.status));
}

static VALUE
walk_after_the_vm(VALUE self)
{
    atexit(print_status_at_exit);
    return Qnil;
}

#include "mistakes.h"

void
Init_client(void)
{
    VALUE module = rb_define_module("Client");
    rb_ext_ractor_safe(true);
    find_lens();
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    rb_define_module_function(module, "walk", walk, -1);
    rb_define_module_function(module, "keep", keep, 0);
    rb_define_module_function(module, "kept", get_kept, 0);
    rb_define_module_function(module, "kept_exit", kept_exit, 0);
    rb_define_module_function(module, "profile_frames", profile_frames, 2);
    rb_define_module_function(module, "describe", describe, 0);
    rb_define_module_function(module, "walk_without_gvl", walk_without_gvl, 0);
    rb_define_module_function(module, "stop", stop, 0);
    rb_define_module_function(module, "walk_after_the_vm", walk_after_the_vm, 0);
    rb_define_module_function(module, "mistakes", mistakes, 0);
}
