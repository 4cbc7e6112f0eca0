; As people first write it: int 0x80, global labels for loops, floats, and a signal to itself.
; Exits with the number of signals that it caught.

section .data
action: dq handler, 0x4000000, restorer, 0
factor: dq 1.5

section .bss
name:   resb 64
caught: resd 1

section .text
global _start
_start: pop     rbp                 ; argc
        mov     eax, 3              ; read(0, name, 64)
        xor     ebx, ebx
        mov     ecx, name
        mov     edx, 64
        int     0x80
        mov     edi, name
        call    length
        fld     qword [factor]
        fadd    st0, st0
        fstp    qword [factor]
        movsd   xmm0, [factor]
        mov     eax, 13             ; rt_sigaction(SIGUSR1, action, 0, 8)
        mov     edi, 10
        mov     esi, action
        xor     edx, edx
        mov     r10d, 8
        syscall
        mov     eax, 39             ; getpid()
        syscall
        mov     edi, eax
        mov     esi, 10
        call    kill
        mov     rbx, rsp
        call    trying
escaped:
        call    nothing
        mov     eax, 1
        mov     ebx, [caught]
        int     0x80

length: xor     eax, eax
next:   cmp     byte [rdi + rax], 0
        je      done
        inc     rax
        jmp     next
done:   ret

kill:   push    rbx
        mov     eax, 62
        syscall
        pop     rbx
nothing:
        ret

handler:
        inc     dword [caught]
        ret
restorer:
        mov     eax, 15
        syscall

trying: call    escape
        ret
escape: mov     rsp, rbx            ; as longjmp does
        mov     ecx, escaped
        jmp     rcx
