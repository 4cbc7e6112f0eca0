; Runs cases on the real CPU. Reads a Case from stdin, runs it until its first exception, and writes
; an Outcome to stdout, until the input ends. native.py defines the addresses.

%use altreg
default rel
global _start

struc State
    .registers: resq 18                 ; rax to r15, rflags, rip
    .fpu:       resb 416
    .upper:     resb 256
    .page:      resb 4096
endstruc

struc Case
    .state:     resb State_size
    .length:    resq 1
    .code:      resb CODE_LIMIT
endstruc

struc Outcome
    .state:     resb State_size
    .vector:    resq 1
    .address:   resq 1
endstruc

XSAVE_HEADER equ 512
XSAVE_UPPER  equ 576
X87_SSE_AVX  equ 7
CONTEXT_REGISTERS equ 40                ; in ucontext_t
CONTEXT_VECTOR    equ CONTEXT_REGISTERS + 8 * 20
CONTEXT_FPU       equ CONTEXT_REGISTERS + 8 * 23
INFO_ADDRESS      equ 16                ; in siginfo_t

%macro system 1-7 0, 0, 0, 0, 0, 0
    mov eax, %1
    mov rdi, %2
    mov rsi, %3
    mov rdx, %4
    mov r10, %5
    mov r8, %6
    mov r9, %7
    syscall
%endmacro

%macro copy 3                           ; to, from, size
    mov rdi, %1
    mov rsi, %2
    mov rcx, %3
    rep movsb
%endmacro

section .text
_start:
    system 9, CODE, CODE_SIZE, 7, 0x32, -1      ; mmap: fixed, private, anonymous
    system 9, DATA, 4096, 3, 0x32, -1
    system 9, READ_ONLY, 4096, 1, 0x32, -1
    system 131, signal_stack                    ; sigaltstack
%assign signal 4                                ; SIGILL to SIGSEGV
%rep 8
    system 13, signal, action, 0, 8
%assign signal signal + 1
%endrep

next_case:
    mov rsp, stack_end
    xor ebx, ebx
.read:
    lea r12, [abs case + rbx]
    mov r13d, Case_size
    sub r13, rbx
    system 0, 0, r12, r13
    test rax, rax
    jle finish
    add rbx, rax
    cmp rbx, Case_size
    jb .read

    xor eax, eax
    mov ds, eax
    mov es, eax
    system 158, 0x1002, FS_BASE                 ; arch_prctl
    system 158, 0x1001, GS_BASE
    copy [case + 8 * 17], case + Case.code, [case + Case.length]
    copy DATA, case + State.page, 4096
    copy area, case + State.fpu, 416
    copy area + XSAVE_UPPER, case + State.upper, 256
    mov qword [area + XSAVE_HEADER], X87_SSE_AVX
    mov eax, X87_SSE_AVX
    xor edx, edx
    xrstor64 [area]
    push qword [case + 8 * 16]
    popfq
%assign index 0
%rep 16
    mov r%[index], [case + 8 * index]
%assign index index + 1
%endrep
    jmp [case + 8 * 17]

; The signal handler. It never returns, and no signal is blocked while it runs.
caught:
    push 0x202
    popfq
    mov rbx, rdx
    mov rax, [rsi + INFO_ADDRESS]
    mov [outcome + Outcome.address], rax
    mov rax, [rbx + CONTEXT_VECTOR]
    mov [outcome + Outcome.vector], rax
    xor ecx, ecx
.register:
    movzx eax, byte [abs context_slots + rcx]
    mov rax, [rbx + CONTEXT_REGISTERS + 8 * rax]
    mov [abs outcome + 8 * rcx], rax
    inc ecx
    cmp ecx, 18
    jb .register

    mov rcx, [rbx + CONTEXT_FPU]        ; Through the CPU, which fills in the parts left out.
    mov eax, X87_SSE_AVX
    xor edx, edx
    xrstor64 [rcx]
    xsave64 [area]
    copy outcome + State.fpu, area, 416
    copy outcome + State.upper, area + XSAVE_UPPER, 256
    copy outcome + State.page, DATA, 4096
    system 1, 1, outcome, Outcome_size
    jmp next_case

finish:
    system 60

section .data
action:        dq caught, 0x4C000004, finish, 0 ; SA_NODEFER, SA_ONSTACK, SA_RESTORER, SA_SIGINFO
signal_stack:  dq handler_stack, 0, 65536
context_slots: db 13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7, 17, 16

section .bss align=64
area:          resb 1024
case:          resb Case_size
outcome:       resb Outcome_size
handler_stack: resb 65536
               resb 4096
stack_end:
