#if defined(__CET__) && __CET__ & 1
#define LANDING_PAD endbr64
#else
#define LANDING_PAD
#endif

.macro function name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, @function
\name:
    .cfi_startproc
    LANDING_PAD
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text

function tine__call_on_stack
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    ret
end tine__call_on_stack

/* Both stacks hold the same layout, so the unwind table is true at every instruction. */
.macro swap_stacks
    .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\register
    .endr
    mov %edx, %eax
.endm

function tine__switch_stacks
    swap_stacks
    ret
end tine__switch_stacks

function tine__jump_stacks
    swap_stacks
    pop %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register %rip, %rcx
    notrack jmp *%rcx
end tine__jump_stacks

function tine__prepare_stack
    lea -56(%rdi), %rax
    mov %rcx, 16(%rax) /* r13 */
    mov %rdx, 24(%rax) /* r12 */
    mov %rsi, 32(%rax) /* rbx */
    movq $0, 40(%rax)  /* rbp, which ends the chain of frames */
    lea .Lfirst_return(%rip), %rdx
    mov %rdx, 48(%rax)
    ret
end tine__prepare_stack

function tine__stack_bottom
    .cfi_undefined %rip
    nop /* unwinders look up the byte before a return address */
.Lfirst_return:
    mov %r12, %rdi
    mov %r13, %rsi
    call *%rbx
    ud2
end tine__stack_bottom

function tine__valgrind_request
    mov %rdi, %rax
    xor %edx, %edx
    .irp bits, 3, 13, 61, 51
    rol $\bits, %rdi
    .endr
    xchg %rbx, %rbx
    mov %rdx, %rax
    ret
end tine__valgrind_request

/* Claims landing pads, but not shadow stacks, which the switch does not change. */
#if defined(__CET__) && __CET__ & 1
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000002, 4, 1, 0
#endif

    .section .note.GNU-stack, "", @progbits
