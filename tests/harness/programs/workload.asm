; A little of everything, for comparing the harness's tools with the real ones. It leaves no flag
; undefined, and its stack is its own, so that every register can be compared.
default rel
global _start:function (fib - _start)
global fib:function (report - fib)
global report:function (end - report)

section .data
text:   db `fib\t\0011"\n`
path:   db "missing", 0
pause:  dq 0, 1000
total:  dq 0

section .bss
copy:   resb 8
        resb 4088
stack:

section .text
_start:
    lea     rsp, [stack]
    mov     edi, 6
    call    fib
    mov     [total], rax
    lea     rsi, [text]
    lea     rdi, [copy]
    mov     ecx, 8
    cmp     ecx, 9
    rep movsb
    adc     [total], rcx
    pushfq
    pop     rbx
    movq    xmm1, rax
    call    report
    mov     eax, 60
    mov     edi, 3
    syscall

fib:
    mov     eax, edi
    cmp     edi, 2
    jb      .done
    push    rbx
    push    rdi
    dec     edi
    call    fib
    mov     ebx, eax
    pop     rdi
    sub     edi, 2
    call    fib
    add     eax, ebx
    pop     rbx
.done:
    ret

report:
    mov     eax, 1                      ; write
    mov     edi, 1
    lea     rsi, [copy]
    mov     edx, 8
    syscall
    mov     eax, 257                    ; openat
    mov     edi, -100
    lea     rsi, [path]
    mov     edx, 0x80800
    syscall
    mov     eax, 0                      ; read
    mov     edi, 0
    lea     rsi, [total]
    mov     edx, 4
    syscall
    mov     eax, 35                     ; nanosleep
    lea     rdi, [pause]
    mov     esi, 0
    syscall
    mov     eax, 3                      ; close
    mov     edi, 99
    syscall
    ret
end:
