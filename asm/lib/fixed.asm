; Fixed-point and clock arithmetic. "Qn" is a number with n bits of fraction: positions are Q8, so
; 256 means 1.0, and the tables of sines and cosines are Q10.
%include "lib.inc"
%include "time.inc"

; Multiply a number by an entry of sin_table or cos_table, rounding down.
; in:   rdi = Q8 number, rsi = the entry
; out:  rax = (rdi * rsi) >> 10
leaf lut_mul
    changes_only rax
    mov     rax, rdi
    imul    rax, rsi
    sar     rax, 10
endproc

; Divide, keeping eight bits of fraction and rounding toward zero.
; in:   rdi = dividend, rsi = divisor, not zero
; out:  rax = (rdi << 8) / rsi
leaf fp_div
    changes_only rax, rdx
    mov     rax, rdi
    sal     rax, 8
    cqo
    idiv    rsi
endproc

; Take the absolute value, without a branch.
; in:   rdi = signed number
; out:  rax = |rdi|
leaf abs_val
    changes_only rax
    mov     rax, rdi
    neg     rax
    cmovl   rax, rdi
endproc

; Measure the time between two readings of a clock.
; in:   rdi = Timespec * of the start, rsi = Timespec * of the end
; out:  rax = nanoseconds
leaf elapsed_ns
    changes_only rax
    mov     rax, [rsi + Timespec.seconds]
    sub     rax, [rdi + Timespec.seconds]
    imul    rax, NS_PER_SECOND
    add     rax, [rsi + Timespec.nanoseconds]
    sub     rax, [rdi + Timespec.nanoseconds]
endproc
