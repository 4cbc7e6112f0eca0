; The frame rate, as an average over the last 60 frames.
%include "platform/shared.inc"
%include "time.inc"

FPS_WINDOW          equ 60

variable platform_fps, 4
variable frame_times, FPS_WINDOW * 8        ; a ring buffer of when each was shown
variable frames_counted, 8

; Count a frame that was shown, and update platform_fps.
; in:   rdi = nanoseconds now
leaf fps_count_frame
    mov     rax, [frames_counted]
    mov     rsi, rax                        ; the frames shown since the oldest time in the ring
    inc     qword [frames_counted]
    mov     ecx, FPS_WINDOW
    xor     edx, edx
    div     rcx
    mov     r8, [frame_times]
    cmp     rsi, rcx
    cmovae  r8, [frame_times + rdx * 8]
    cmovae  rsi, rcx
    mov     [frame_times + rdx * 8], rdi

    test    rsi, rsi
    jz      .done
    sub     rdi, r8
    jle     .done
    imul    rax, rsi, NS_PER_SECOND
    mov     rdx, rdi
    shr     rdx, 1
    add     rax, rdx                        ; round to the nearest
    xor     edx, edx
    div     rdi
    mov     [platform_fps], eax
.done:
endproc

; Start the average afresh, after a time in which the game did not run.
leaf fps_restart
    mov     qword [frames_counted], 0
endproc
