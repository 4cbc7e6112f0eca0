; atexit, setjmp and longjmp, which leave routines without returning from them.
extern atexit, _setjmp, longjmp, puts, exit
section .rodata
before  db "before", 0
after   db "after", 0
goodbye db "goodbye", 0
section .bss
place resq 32
section .text
farewell:
    mov edi, goodbye
    jmp puts
escape:
    sub rsp, 8
    mov edi, place
    mov esi, 1
    call longjmp
global main
main:
    sub rsp, 8
    mov edi, farewell
    call atexit
    mov edi, place
    call _setjmp
    test eax, eax
    jnz .back
    mov edi, before
    call puts
    call escape
.back:
    mov edi, after
    call puts
    xor edi, edi
    call exit
