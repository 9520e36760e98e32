/*
 * zjit_lens.h: walk Ruby's stack from a signal handler, under ZJIT, YJIT or the interpreter.
 *
 * Copy this header into your project. There is nothing to link to: zjit_lens_find() looks the API up at run time, in
 * the zjit-lens gem or in a Ruby built with its patch-set. docs/c-api.md is the manual.
 *
 * SPDX-License-Identifier: BSD-2-Clause
 */
#ifndef ZJIT_LENS_H
#define ZJIT_LENS_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Within a version, layouts never change, and functions are only appended to zjit_lens_api. */
#define ZJIT_LENS_API_VERSION 1

/* Ruby's VALUE. */
typedef uintptr_t zjit_lens_value;

/* Negative: the call was wrong. Positive: the call was right, but there is no stack to tell at this instant. */
enum zjit_lens_status {
    ZJIT_LENS_OK = 0,

    ZJIT_LENS_NO_STACK = 1,       /* the thread has not started, or has ended */
    ZJIT_LENS_COMPACTING = 2,     /* the GC is moving objects: charge the sample to GC */
    ZJIT_LENS_STACK_REPLACED = 3, /* a continuation is overwriting the stack */
    ZJIT_LENS_INCONSISTENT = 4,   /* a frame failed validation */
    ZJIT_LENS_THREAD_RUNNING = 5, /* walk_thread: the thread is not parked */

    ZJIT_LENS_NOT_FOUND = -1,        /* zjit_lens_find: the lens is not loaded */
    ZJIT_LENS_WRONG_VERSION = -2,    /* this process does not serve the version asked for */
    ZJIT_LENS_INACTIVE = -3,         /* switched off, failed its self-check, or the VM has ended; see describe */
    ZJIT_LENS_INVALID_ARGUMENT = -4, /* a null or misaligned pointer, or not a Thread, a frame or a retained buffer */
    ZJIT_LENS_BUFFER_TOO_SMALL = -5, /* see each function for what was still written */
    ZJIT_LENS_NOT_RUBY_THREAD = -6,  /* this native thread is not running a Ruby thread */
    ZJIT_LENS_NEEDS_GVL = -7
};

enum zjit_lens_tier {
    ZJIT_LENS_TIER_INTERPRETER = 0,
    ZJIT_LENS_TIER_ZJIT = 1,
    ZJIT_LENS_TIER_YJIT = 2, /* entered in YJIT code; YJIT's side exits leave no mark */
    ZJIT_LENS_TIER_CFUNC = 3,
    ZJIT_LENS_TIER_UNKNOWN = 4 /* ZJIT is on, without ZJIT_LENS_WHOLE_FRAMES */
};

/* Only the innermost frame can be LAST_SAVED or UNKNOWN. */
enum zjit_lens_line {
    ZJIT_LENS_LINE_EXACT = 0,
    ZJIT_LENS_LINE_LAST_SAVED = 1, /* the line that ZJIT code last recorded in this frame; it may have moved on */
    ZJIT_LENS_LINE_UNKNOWN = 2,    /* a leaf in JIT code that records nothing, such as YJIT's; resolves to 0 */
    ZJIT_LENS_LINE_NONE = 3        /* a C method; resolves to 0 */
};

/* Why a frame is interpreted. */
enum zjit_lens_frame_flag {
    ZJIT_LENS_FRAME_EXITED = 1,  /* it left ZJIT code through the side exit exit_id, its own or a direct callee's */
    ZJIT_LENS_FRAME_RESUMED = 2, /* it left ZJIT code in another way, such as an exception */
    ZJIT_LENS_FRAME_COMPILED = 4, /* its method has a JIT entry by now; set on the innermost Ruby frame only */
    ZJIT_LENS_FRAME_UNCOMPILABLE = 8 /* its method is hot, and ZJIT gave it no code; likewise */
};

/* It has no padding, so frames can be compared and hashed as bytes. */
typedef struct zjit_lens_frame {
    zjit_lens_value iseq;   /* 0 for a C method; rb_profile_frame_*() accept it */
    zjit_lens_value method; /* the method entry; 0 outside any method */
    uintptr_t pc;           /* opaque: equal for equal bytecode positions */
    uint32_t exit_id;
    uint8_t tier;   /* enum zjit_lens_tier */
    uint8_t line;   /* enum zjit_lens_line */
    uint16_t flags; /* enum zjit_lens_frame_flag */
} zjit_lens_frame;

enum zjit_lens_stack_flag {
    ZJIT_LENS_STACK_IN_GC = 1,   /* some thread is collecting garbage */
    ZJIT_LENS_STACK_HAS_GVL = 2  /* the walked thread holds its Ractor's GVL */
};

/* What a walk found. Whatever the status, count is valid, and fields that could not be read are 0. */
typedef struct zjit_lens_stack {
    size_t count;           /* frames written, innermost first */
    size_t omitted;         /* VM frames beyond the buffer, counting those that a walk would not list */
    zjit_lens_value thread; /* the Thread; not retained, and compaction can move it */
    uint64_t thread_id;     /* constant, and unique until the Thread is collected */
    uint64_t fiber_id;      /* unique within the thread */
    uint32_t ractor_id;     /* 1 is the main Ractor */
    uint32_t flags;         /* enum zjit_lens_stack_flag */
} zjit_lens_stack;

/* The strings are in the caller's buffer, end in NUL, and are in the source file's encoding. */
typedef struct zjit_lens_location {
    const char *label; /* "Foo#bar", "Foo.baz", "block in Foo#bar" */
    const char *path;  /* "" for a C method */
    size_t label_length;
    size_t path_length;
    int32_t line;
    int32_t first_line;
} zjit_lens_location;

typedef struct zjit_lens_exit {
    zjit_lens_location location; /* first_line is 0 */
    char counter[128];           /* its key in RubyVM::ZJIT.stats, such as "exit_guard_type_failure"; "" without stats */
} zjit_lens_exit;

enum zjit_lens_guarantee {
    ZJIT_LENS_WHOLE_FRAMES = 1,    /* ZJIT writes a frame's pc and tier before it publishes the frame */
    ZJIT_LENS_SIGNAL_FENCE = 2,    /* in an order that a signal handler on the same thread sees */
    ZJIT_LENS_RELEASE_FENCE = 4,   /* in an order that other threads and processes see */
    ZJIT_LENS_CODE_MAP = 8,        /* the line of a ZJIT leaf comes from the machine pc */
    ZJIT_LENS_WALKS_DURING_GC = 16 /* only compaction stops a walk; without this, any GC is ZJIT_LENS_COMPACTING */
};

enum zjit_lens_host { ZJIT_LENS_HOST_NONE = 0, ZJIT_LENS_HOST_ATTACHED = 1, ZJIT_LENS_HOST_EMBEDDED = 2 };

typedef struct zjit_lens_info {
    const char *release; /* of zjit-lens, such as "0.1.0" */
    const char *reason;  /* why the API is inactive, else NULL */
    uint32_t host;       /* enum zjit_lens_host */
    uint32_t guarantees; /* enum zjit_lens_guarantee; they can grow, since ZJIT can be enabled late */
} zjit_lens_info;

/* Functions return an enum zjit_lens_status, unless they say otherwise. */
typedef struct zjit_lens_api {
    uint32_t version;
    uint32_t size; /* of this table in the running process */

    /* Async-signal-safe. Fills info, also when it returns ZJIT_LENS_INACTIVE. */
    int (*describe)(zjit_lens_info *info);

    /* Async-signal-safe. The name of a status, such as "compacting"; never NULL. */
    const char *(*status_name)(int status);

    /*
     * Async-signal-safe. Walks the fiber that this native thread is running, with or without the GVL. ucontext is an
     * SA_SIGINFO handler's third argument; pass NULL outside a handler. On ZJIT_LENS_BUFFER_TOO_SMALL the buffer
     * holds the innermost frames.
     */
    int (*walk)(const void *ucontext, zjit_lens_frame *frames, size_t capacity, zjit_lens_stack *stack);

    /*
     * Async-signal-safe. As walk, for the current fiber of a Thread that cannot start running during the call: hold
     * the GVL of its Ractor, or hold the thread in a thread event hook.
     */
    int (*walk_thread)(zjit_lens_value thread, zjit_lens_frame *frames, size_t capacity, zjit_lens_stack *stack);

    /*
     * Async-signal-safe. A drop-in for rb_profile_frames. It returns 0 where walk gives a status, and line 0 for
     * ZJIT_LENS_LINE_UNKNOWN. lines may be NULL.
     */
    int (*profile_frames)(int start, int limit, zjit_lens_value *buff, int *lines);

    /*
     * Not async-signal-safe. Until release, whatever this array holds stays alive and in place across GC and
     * compaction. Unused slots may hold anything. Walk straight into a retained array. Call neither while another
     * thread can fork, which holding the GVL ensures.
     */
    int (*retain)(const zjit_lens_frame *frames, size_t capacity);
    int (*release)(const zjit_lens_frame *frames);

    /* Not async-signal-safe. In place of retain: call it from the dmark of an object that is not WB-protected. */
    int (*mark)(const zjit_lens_frame *frames, size_t count);

    /*
     * Not async-signal-safe; needs the GVL. Runs no Ruby code, allocates no Ruby object and never raises. The frame
     * must have been kept alive since its walk. On ZJIT_LENS_BUFFER_TOO_SMALL the lines and lengths are set, and text
     * needs label_length + path_length + 2 bytes.
     */
    int (*resolve)(const zjit_lens_frame *frame, zjit_lens_location *location, char *text, size_t text_size);

    /* As resolve, for the exit_id of a frame with ZJIT_LENS_FRAME_EXITED. An id stays valid for good. */
    int (*resolve_exit)(uint32_t exit_id, zjit_lens_exit *exit, char *text, size_t text_size);
} zjit_lens_api;

/* The type of zjit_lens_get_api, the one exported symbol. Async-signal-safe. */
typedef int zjit_lens_get_api_fn(uint32_t version, const zjit_lens_api **api);

/* Not async-signal-safe. Call it after `require "zjit/lens"`. *api is NULL unless it returns ZJIT_LENS_OK. */
static inline int
zjit_lens_find(const zjit_lens_api **api)
{
    union { void *symbol; zjit_lens_get_api_fn *call; } get;
    if (!api) return ZJIT_LENS_INVALID_ARGUMENT;
    *api = NULL;
    get.symbol = dlsym(NULL /* RTLD_DEFAULT, which needs _GNU_SOURCE */, "zjit_lens_get_api");
    return get.symbol ? get.call(ZJIT_LENS_API_VERSION, api) : ZJIT_LENS_NOT_FOUND;
}

#ifdef __cplusplus
}
#endif

#endif
