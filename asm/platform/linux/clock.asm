; The clock, and every kind of waiting. Ticks fall on fixed deadlines, so neither a
; signal nor a slow frame changes the speed of a game.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"
%include "time.inc"

variable tick_time, 8               ; when the latest tick was due
variable clock_origin, Timespec_size    ; always zero, to measure readings from

; Read the monotonic clock.
; in:   rdi = Timespec * to fill
leaf get_time
    mov     rsi, rdi
    mov     edi, CLOCK_MONOTONIC
    mov     eax, SYS_CLOCK_GETTIME
    syscall
endproc

; Read the monotonic clock as one number.
; out:  rax = nanoseconds on the monotonic clock
proc platform_now, Timespec_size
    mov     rdi, rsp
    call    get_time
    mov     edi, clock_origin
    mov     rsi, rsp
    call    elapsed_ns
endproc

; Count ticks from now.
proc restart_clock
    call    platform_now
    mov     [tick_time], rax
    call    fps_restart
endproc

; Sleep until a deadline. If a signal interrupts the sleep, go back to it.
; in:   rdi = the deadline in nanoseconds, less than a second away
; out:  rax = nanoseconds by which it had already passed, or 0
proc sleep_remaining, rbx, Timespec_size
    mov     rbx, rdi
.again:
    call    platform_now
    sub     rax, rbx
    jns     .done
    neg     rax
    mov     qword [rsp + Timespec.seconds], 0
    mov     [rsp + Timespec.nanoseconds], rax
    mov     rdi, rsp
    xor     esi, esi
    mov     eax, SYS_NANOSLEEP
    syscall
    cmp     eax, -EINTR
    je      .again
    xor     eax, eax
.done:
endproc

; Wait for the next tick. Meanwhile send the rest of the frame, and afterwards act on any signals.
; out:  eax = ticks now due, 1..MAX_TICKS_DUE
proc platform_sleep, rbx
    alias   late, rbx
    add     qword [tick_time], FRAME_NS
    mov     rdi, [tick_time]
    call    output_drain
    mov     rdi, [tick_time]
    call    sleep_remaining
    mov     late, rax
    call    attend_signals
    test    eax, eax
    jz      .count
    call    restart_clock
    xor     late.d, late.d

.count:
    mov     rax, late
    mov     ecx, FRAME_NS
    xor     edx, edx
    div     rcx
    sub     late, rdx
    add     [tick_time], late
    inc     rax
    mov     ecx, MAX_TICKS_DUE
    cmp     rax, rcx
    cmova   eax, ecx
endproc

; Ask whether a descriptor is ready.
; in:   edi = file descriptor, esi = POLL*, edx = milliseconds to wait
; out:  eax = the events that hold, 0 for none, or a negative error
leaf poll_one, PollFd_size
    mov     [rsp + PollFd.fd], edi
    mov     [rsp + PollFd.events], esi      ; a dword, so it clears .revents too
    mov     rdi, rsp
    mov     esi, 1
    mov     eax, SYS_POLL
    syscall
    test    eax, eax
    jle     .done
    movzx   eax, word [rsp + PollFd.revents]
.done:
endproc

; Wait until a descriptor is ready, or until a deadline is under a millisecond away.
; in:   edi = file descriptor, esi = POLL*, rdx = the deadline
; out:  eax = 0 if time ran out
proc wait_for, rbx, rbp, r12
    mov     ebx, edi
    mov     ebp, esi
    mov     r12, rdx
    call    platform_now
    sub     r12, rax
    xor     eax, eax
    mov     ecx, NS_PER_MS
    cmp     r12, rcx
    jl      .done
    mov     rax, r12
    xor     edx, edx
    div     rcx
    mov     edx, eax
    mov     edi, ebx
    mov     esi, ebp
    call    poll_one
.done:
endproc
