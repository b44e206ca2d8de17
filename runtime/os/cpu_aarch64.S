.macro function name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, %function
\name:
    .cfi_startproc
    hint 34 /* bti c */
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro save first, second, offset
    stp \first, \second, [sp, \offset]
    .cfi_rel_offset \first, \offset
    .cfi_rel_offset \second, \offset + 8
.endm

.macro restore first, second, offset
    ldp \first, \second, [sp, \offset]
    .cfi_restore \first
    .cfi_restore \second
.endm

.macro each_saved_pair action
    \action x19, x20, 0
    \action x21, x22, 16
    \action x23, x24, 32
    \action x25, x26, 48
    \action x27, x28, 64
    \action x29, x30, 80
    \action d8, d9, 96
    \action d10, d11, 112
    \action d12, d13, 128
    \action d14, d15, 144
.endm

#define SAVED_BYTES 160

    .text

function tine__call_on_stack
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
end tine__call_on_stack

/* Both stacks hold the same layout, so the unwind table is true at every instruction. */
function tine__switch_stacks
    sub sp, sp, SAVED_BYTES
    .cfi_def_cfa_offset SAVED_BYTES
    each_saved_pair save
    mov x3, sp
    str x3, [x0]
    mov sp, x1
    each_saved_pair restore
    add sp, sp, SAVED_BYTES
    .cfi_def_cfa_offset 0
    mov w0, w2
    ret
end tine__switch_stacks

/* A branch would need a landing pad at every return address. */
function tine__jump_stacks
    b tine__switch_stacks
end tine__jump_stacks

function tine__prepare_stack
    sub x0, x0, SAVED_BYTES
    stp x1, x2, [x0, 0]
    str x3, [x0, 16]
    adr x1, .Lfirst_return
    stp xzr, x1, [x0, 80] /* a zero x29 ends the chain of frames */
    ret
end tine__prepare_stack

function tine__stack_bottom
    .cfi_undefined x30
    nop /* unwinders look up the byte before a return address */
.Lfirst_return:
    mov x0, x20
    mov x1, x21
    blr x19
    brk 1
end tine__stack_bottom

function tine__valgrind_request
    mov x4, x0
    mov x3, 0
    .irp bits, 3, 13, 51, 61
    ror x12, x12, \bits
    .endr
    orr x10, x10, x10
    mov x0, x3
    ret
end tine__valgrind_request

/* Claims landing pads, but not guarded control stacks, which the switch does not change. */
#ifdef __ARM_FEATURE_BTI_DEFAULT
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000000, 4, 1, 0
#endif

    .section .note.GNU-stack, "", %progbits
