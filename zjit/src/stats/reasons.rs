//! Why an exit, fallback or compile failure happens, in words that a Ruby developer can act on.

/// The first row whose key is a prefix of the counter's name applies.
#[rustfmt::skip]
const REASONS: &[(&str, &str)] = &[
    ("exit_compile_error", "ZJIT could not compile this method, so the interpreter runs it"),
    ("exit_guard_shape", "objects here differ in their instance variables, or in being frozen; set them all in initialize, in one order"),
    ("exit_guard_type_not", "a String arrived where other objects were seen during warm-up; keep to one class"),
    ("exit_guard_type", "a value has another class than during warm-up, or `a, b =` got no Array; keep to one class, or warm up with real data"),
    ("exit_guard_bit_equals", "the array is longer or shorter than this multiple assignment's list of variables; index it instead"),
    ("exit_guard_int_equals", "a number is not the one seen during warm-up; give each case its own call site"),
    ("exit_guard_not_frozen", "the object being changed is frozen; test frozen? or dup it first"),
    ("exit_guard_less", "an index is past the end; check the size first"),
    ("exit_guard_greater_eq", "an index is negative; count from the start instead"),
    ("exit_fixnum_mod_by_zero", "modulo by zero; check the divisor first"),
    ("exit_fixnum_div_by_zero", "division by zero; check the divisor first"),
    ("exit_fixnum_", "the result needs more than 62 bits; mask the operands first, or move the big arithmetic to its own method"),
    ("exit_box_fixnum", "the result needs more than 62 bits; move the big arithmetic to its own method"),
    ("exit_patchpoint_bop_redefined", "a core operator such as Integer#+ was redefined; remove the monkey patch"),
    ("exit_patchpoint_method_redefined", "a method called here was redefined after compilation; define methods at boot"),
    ("exit_patchpoint_stable_constant", "a constant with this name was set or removed after compilation; load constants at boot"),
    ("exit_patchpoint_no_tracepoint", "a TracePoint was enabled; keep debuggers and tracing out of this process"),
    ("exit_patchpoint_no_ep_escape", "this method's locals were captured by a Proc, binding or eval; move that to its own method"),
    ("exit_patchpoint_single_ractor", "a Ractor started after compilation; start Ractors before warm-up"),
    ("exit_patchpoint_no_singleton", "an object of this class got a singleton class (extend, def obj.name); use a subclass"),
    ("exit_callee_side_exit", "a method called here left JIT code; see that method's exits"),
    ("exit_obj_to_string", "an interpolated object has its own to_s; call to_s on it explicitly"),
    ("exit_interrupt", "a thread switch, signal or postponed job was due; nothing is wrong with this line"),
    ("exit_stackoverflow", "the stack is nearly full; reduce the depth of the recursion"),
    ("exit_block_param_proxy_modified", "the &block parameter was assigned or used as an object; use yield, or only pass it on"),
    ("exit_block_param_proxy_not", "&block is nil, a Proc or a Symbol here; use yield and block_given?, or pass a literal block"),
    ("exit_too_many_keyword", "the method has too many keyword parameters; pass a Hash or an object"),
    ("exit_unhandled_newarray_send", "ZJIT lacks this method on an array literal; compare directly, or put the array in a variable"),
    ("exit_unhandled_duparray_send", "ZJIT lacks this method on an array literal; put the array in a frozen constant"),
    ("exit_unhandled_tailcall", "ZJIT lacks tail calls; turn tailcall_optimization off"),
    ("exit_unhandled_splat", "ZJIT lacks this use of *splat; pass the arguments one by one"),
    ("exit_unhandled_kwarg", "ZJIT lacks keyword arguments in this kind of call; pass them by position"),
    ("exit_unknown_special_variable", "ZJIT lacks flip-flops and $_; use a local variable"),
    ("exit_unhandled_", "ZJIT lacks this operation, and the interpreter finishes the call; move it to its own method or off the hot path"),
    ("send_fallback_send_without_block_polymorphic", SEVERAL_CLASSES),
    ("send_fallback_send_polymorphic", SEVERAL_CLASSES),
    ("send_fallback_send_without_block_megamorphic", MANY_CLASSES),
    ("send_fallback_send_megamorphic", MANY_CLASSES),
    ("send_fallback_send_without_block_no_profiles", "this call did not run during warm-up; warm up with real data, or raise --zjit-num-profiles"),
    ("send_fallback_send_no_profiles", "this call passes &block, or did not run during warm-up; use a literal block, or warm up with real data"),
    ("send_fallback_send_without_block_cfunc", C_SIGNATURE),
    ("send_fallback_send_cfunc", C_SIGNATURE),
    ("send_fallback_send_without_block_not_optimized_need_permission", NOT_PUBLIC),
    ("send_fallback_send_not_optimized_need_permission", NOT_PUBLIC),
    ("send_fallback_send_without_block_not_optimized_method_type_optimized", "send, Proc#call or a Struct member is called the slow way; call the method by name, or yield"),
    ("send_fallback_send_without_block_not_optimized", "the callee is reached through method_missing, a refinement or a changed visibility; define it with def"),
    ("send_fallback_send_not_optimized", "a Ruby method is called with a block, which ZJIT does not call directly; in a hot loop use while"),
    ("send_fallback_too_many_args", TOO_MANY_ARGUMENTS),
    ("send_fallback_ccall_with_frame_too_many_args", TOO_MANY_ARGUMENTS),
    ("send_fallback_send_without_block_bop_redefined", "a core operator was redefined; remove the monkey patch"),
    ("send_fallback_send_without_block_operands", "the operands were not both small Integers; keep to one numeric type"),
    ("send_fallback_send_without_block_direct_optional", "the callee has optional keywords; make them required or positional"),
    ("send_fallback_send_without_block_direct_", "the keywords passed are not the ones the callee declares; pass exactly those"),
    ("send_fallback_argc_param_mismatch", "the number of arguments does not fit the callee; fix the call"),
    ("send_fallback_one_or_more_complex", "this uses *rest, **opts, &block, optional keywords, keywords to a C method, or required after optional parameters; use plain arguments"),
    ("send_fallback_unexpected_keyword", "keywords are passed to a method that takes a Hash; put braces around them, or declare them"),
    ("send_fallback_bmethod_non_iseq", "define_method was given a Symbol or Method proc; give it a block, or use def"),
    ("send_fallback_obj_to_string", "an interpolated value is not a String; convert it once, outside the hot path"),
    ("send_fallback_uncategorized", "ZJIT does not specialise yield, super or ... forwarding; in a hot loop call a method directly"),
    ("setivar_fallback_frozen", "the object was frozen during warm-up; do not assign to it"),
    ("setivar_fallback_shape_transition", ADDS_VARIABLE),
    ("setivar_fallback_new_shape_needs_extension", ADDS_VARIABLE),
    ("setivar_fallback_new_shape_too_complex", TOO_MANY_SHAPES),
    ("compile_error_iseq_version_limit", "its compiled code was invalidated too often; finish defining methods and constants at boot"),
    ("compile_error_iseq_stack_too_large", "an expression holds 127 values or more at once; split the long literal or argument list"),
    ("compile_error_exception_handler", "ZJIT does not resume after rescue, ensure, break or return from a block; keep those off the hot path"),
    ("compile_error_out_of_memory", "ZJIT's memory is full; raise --zjit-mem-size"),
    ("compile_error_jit_to_jit_optional", "ZJIT cannot call this method with optional parameters directly; make them required"),
    ("compile_error_register_spill", "too many values are live at once; split the method"),
    ("compile_error_parse_not_allowed", "--zjit-allowed-iseqs leaves this method out; add it to the list"),
    ("compile_error_", "ZJIT rejected its own reading of this method; report it to Ruby's bug tracker"),
];

/// These follow `getivar_fallback_`, `setivar_fallback_` or `definedivar_fallback_`.
#[rustfmt::skip]
const IVAR_REASONS: &[(&str, &str)] = &[
    ("not_monomorphic", "during warm-up self had several classes (subclasses too) or shapes here, or none; read it once into a local, and set all instance variables in initialize"),
    ("immediate", "self is an Integer, Symbol or the like, which has no instance variables; keep the state elsewhere"),
    ("not_t_object", "self is a class, a module or a built-in type; keep the state in a plain object"),
    ("too_complex", TOO_MANY_SHAPES),
];

const SEVERAL_CLASSES: &str = "the receiver had several classes; give the commonest its own call site";
const MANY_CLASSES: &str = "the receiver had many classes, or singleton classes; use fewer here";
const C_SIGNATURE: &str = "ZJIT cannot call this C method's signature directly; use another method on a hot path";
const NOT_PUBLIC: &str = "the callee is protected, or private with a receiver; make it public";
const TOO_MANY_ARGUMENTS: &str = "the call has more than five arguments; pass fewer";
const ADDS_VARIABLE: &str = "the assignment adds an instance variable and the object must grow; set it in initialize";
const TOO_MANY_SHAPES: &str =
    "this class's objects have too many shapes; set all instance variables in initialize, in one order";

/// `None` for a counter that is not an exit, a fallback or a compile failure.
pub fn reason(counter: &str) -> Option<&'static str> {
    let find = |table: &[(&str, &'static str)], name: &str| {
        table.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, words)| words)
    };
    let ivar_reason = || {
        let name = ["get", "set", "defined"].iter().find_map(|access| counter.strip_prefix(access))?;
        find(IVAR_REASONS, name.strip_prefix("ivar_fallback_")?)
    };
    find(REASONS, counter).or_else(ivar_reason)
}
