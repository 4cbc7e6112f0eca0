; Time on a PC. The interval timer (PIT) raises IRQ0 every millisecond, and the CPU halts until a
; tick is due.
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

; The handler of IRQ0: count a millisecond.
leaf timer_interrupt
    push    rax
    inc     qword [milliseconds]
    mov     al, END_OF_INTERRUPT
    out     PIC_COMMAND, al
    pop     rax
    iretq
endproc after_jump

; Read the clock.
; out:  rax = nanoseconds since the start
leaf platform_now
    changes_only rax
    imul    rax, [milliseconds], NS_PER_INTERRUPT
endproc

; Do the platform's work between two ticks, and halt until the next is due.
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

; Once a second, print "fps N" on COM1, where N is the count of frames shown in that second.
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
