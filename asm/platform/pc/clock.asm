; Time: IRQ0 counts milliseconds, and the CPU halts until a tick is due.
%include "platform/pc/pc.inc"
%include "time.inc"

PIT_COUNTER         equ 0x40
PIT_COMMAND         equ 0x43
PIT_RATE_MODE       equ 0x34                ; counter 0, low byte then high, mode 2
PIT_HERTZ           equ 1_193_182
PIT_DIVISOR         equ PIT_HERTZ / 1000
NS_PER_INTERRUPT    equ PIT_DIVISOR * NS_PER_SECOND / PIT_HERTZ

variable milliseconds, 8
variable next_tick_ns, 8
variable next_report_ns, 8
variable fps_line, 16

; Make IRQ0 come once a millisecond.
leaf clock_start
    mov     al, PIT_RATE_MODE
    out     PIT_COMMAND, al
    mov     ax, PIT_DIVISOR
    out     PIT_COUNTER, al
    mov     al, ah
    out     PIT_COUNTER, al
    mov     qword [next_report_ns], NS_PER_SECOND
endproc

; IRQ0.
leaf timer_interrupt
    push    rax
    inc     qword [milliseconds]
    mov     al, END_OF_INTERRUPT
    out     PIC_COMMAND, al
    pop     rax
    iretq
endproc after_jump

; out:  rax = nanoseconds since the start
leaf platform_now
    changes_only rax
    imul    rax, [milliseconds], NS_PER_INTERRUPT
endproc

; out:  eax = ticks now due
proc platform_sleep
    call    report_fps
    call    follow_cursor
    call    rescue_if_due
.check:
    call    platform_now
    sub     rax, [next_tick_ns]
    jns     .due
    hlt
    jmp     .check
.due:
    xor     edx, edx
    mov     ecx, FRAME_NS
    div     rcx
    inc     eax
    imul    rcx, rax
    add     [next_tick_ns], rcx
    mov     ecx, MAX_TICKS_DUE
    cmp     eax, ecx
    cmova   eax, ecx
endproc

; Once a second, print "fps N" with the count of frames presented in it.
proc report_fps
    call    platform_now
    sub     rax, [next_report_ns]
    js      .done
    xor     edx, edx
    mov     ecx, NS_PER_SECOND
    div     rcx
    inc     eax
    imul    rax, rcx
    add     [next_report_ns], rax

    xor     eax, eax
    xchg    eax, [frames_presented]
    mov     dword [fps_line], "fps "
    mov     edi, fps_line + 4
    call    int_to_ascii
    mov     byte [rdi], 0
    mov     edi, fps_line
    call    serial_line
.done:
endproc
