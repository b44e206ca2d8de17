#include <cet.h>

    .text
    .p2align 4
    .globl tine__call_on_stack
    .hidden tine__call_on_stack
    .type tine__call_on_stack, @function
tine__call_on_stack:
    .cfi_startproc
    _CET_ENDBR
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
    .cfi_endproc
    .size tine__call_on_stack, . - tine__call_on_stack

    .section .note.GNU-stack, "", @progbits
