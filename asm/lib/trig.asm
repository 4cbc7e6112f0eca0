; Tables of round(1024 sin) and round(1024 cos) for each whole degree, as quadwords. They are
; computed at start-up, because stored in the file they would add 5,760 bytes.
%include "lib.inc"

DEGREES             equ 360
FINE_BITS           equ 31                  ; the working precision
EXTRA_BITS          equ FINE_BITS - 10
FINE_COS_1          equ 2_147_156_576       ; cos 1 degree, Q31
FINE_SIN_1          equ 37_478_757          ; sin 1 degree, Q31

variable sin_table, DEGREES * 8
variable cos_table, DEGREES * 8

; Fill both tables by turning a unit vector a degree at a time. The error that
; builds up over the circle is too small to change how any entry rounds.
leaf init_trig
    alias   cosine, rdi
    alias   sine, rsi
    alias   angle, rcx
    mov     cosine.d, 1 << FINE_BITS
    xor     sine.d, sine.d
    xor     angle.d, angle.d
.degree:
    lea     rax, [cosine + (1 << EXTRA_BITS - 1)]
    sar     rax, EXTRA_BITS
    mov     [cos_table + angle * 8], rax
    lea     rax, [sine + (1 << EXTRA_BITS - 1)]
    sar     rax, EXTRA_BITS
    mov     [sin_table + angle * 8], rax

    imul    rax, sine, FINE_SIN_1
    imul    rdx, cosine, FINE_SIN_1
    imul    cosine, FINE_COS_1
    imul    sine, FINE_COS_1
    sub     cosine, rax
    add     sine, rdx
    sar     cosine, FINE_BITS
    sar     sine, FINE_BITS

    inc     angle.d
    cmp     angle.d, DEGREES
    jb      .degree
endproc
