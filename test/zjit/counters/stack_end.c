/* Calls a Method near the end of the machine stack. Method#call skips Ruby's own check, so a recursion can get there. */
#include <ruby.h>

#include <alloca.h>
#include <pthread.h>

static VALUE
with_stack_left(VALUE self, VALUE bytes, VALUE method)
{
    pthread_attr_t attributes;
    void *end;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &end, &size);
    pthread_attr_destroy(&attributes);

    volatile char *used = alloca((char *)&size - (char *)end - NUM2LONG(bytes));
    used[0] = 0;
    VALUE result = rb_method_call(0, NULL, method);
    return used[0] ? Qnil : result;
}

void
Init_stack_end(void)
{
    rb_define_global_function("with_stack_left", with_stack_left, 2);
}
