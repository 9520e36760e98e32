/* What the test extensions share: finding the API, and turning its results into Ruby objects. */
#include "zjit_lens.h"

#define SET(hash, key, value) rb_hash_aset(hash, ID2SYM(rb_intern(key)), value)

static const zjit_lens_api *lens;

static void
find_lens(void)
{
    if (zjit_lens_find(&lens) != ZJIT_LENS_OK) rb_raise(rb_eLoadError, "no zjit-lens API");
}

static VALUE
status_symbol(int status)
{
    return ID2SYM(rb_intern(lens->status_name(status)));
}

/* [{label:, path:, line:, first_line:, tier:, line_status:, flags:}] */
static VALUE
resolve_all(const zjit_lens_frame *frames, size_t count)
{
    static const char *const tiers[] = {"interpreter", "zjit", "yjit", "cfunc", "unknown"};
    static const char *const lines[] = {"exact", "last_saved", "unknown", "none"};
    VALUE list = rb_ary_new();
    for (const zjit_lens_frame *frame = frames; frame < frames + count; frame++) {
        zjit_lens_location at;
        char text[4096];
        int status = lens->resolve(frame, &at, text, sizeof text);
        if (status != ZJIT_LENS_OK) rb_raise(rb_eRuntimeError, "resolve: %s", lens->status_name(status));
        VALUE hash = rb_hash_new(), flags = rb_ary_new();
        if (frame->flags & ZJIT_LENS_FRAME_EXITED) rb_ary_push(flags, rb_str_new_cstr("exited"));
        if (frame->flags & ZJIT_LENS_FRAME_RESUMED) rb_ary_push(flags, rb_str_new_cstr("resumed"));
        if (frame->flags & ZJIT_LENS_FRAME_COMPILED) rb_ary_push(flags, rb_str_new_cstr("compiled"));
        if (frame->flags & ZJIT_LENS_FRAME_UNCOMPILABLE) rb_ary_push(flags, rb_str_new_cstr("uncompilable"));
        SET(hash, "label", rb_utf8_str_new(at.label, at.label_length));
        SET(hash, "path", rb_utf8_str_new(at.path, at.path_length));
        SET(hash, "line", INT2NUM(at.line));
        SET(hash, "first_line", INT2NUM(at.first_line));
        SET(hash, "tier", rb_str_new_cstr(tiers[frame->tier]));
        SET(hash, "line_status", rb_str_new_cstr(lines[frame->line]));
        SET(hash, "flags", flags);
        rb_ary_push(list, hash);
    }
    return list;
}
