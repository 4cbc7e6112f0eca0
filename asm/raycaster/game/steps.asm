; The arithmetic of a step: from an angle or a direction, to the step's x and y. A direction is a
; vector of any length.
%include "raycaster/game/rules.inc"

; Multiply a length by a sine or a cosine, rounding to the nearest unit. Unlike lut_mul, it gives
; exactly opposite results for opposite directions.
; in:   rdi = Q8 length, rsi = table value
; out:  rax = Q8
proc scale_evenly
    keeps   r8, r9, r10, r11
    mov     rdx, rsi
    lea     rsi, [rdi * 2]                  ; one more bit, to round by
    mov     rdi, rdx
    call    abs_val
    mov     rdi, rsi
    mov     rsi, rax
    call    lut_mul
    inc     rax
    shr     rax, 1
    test    rdx, rdx
    jns     .done
    neg     rax
.done:
endproc

; Make a step at an angle.
; in:   edi = degrees, 0 to 359, esi = Q8 length
; out:  rdx, rcx = the x and y of a step of that length that way
proc step_towards
    mov     r8d, edi
    mov     r9d, esi
    mov     edi, esi
    mov     rsi, [cos_table + r8 * 8]
    call    scale_evenly
    xchg    rax, r9
    mov     edi, eax
    mov     rsi, [sin_table + r8 * 8]
    call    scale_evenly
    mov     rdx, r9
    mov     rcx, rax
endproc

; Scale a direction to a step. The direction's length is estimated as its longer component plus half
; of its shorter, which needs no square root.
; in:   edx, ecx = the direction's x and y; esi = the step's length
; out:  edx, ecx = the step's x and y, each to the nearest unit
leaf step_along
    keeps   rdi
    alias   way_x, r8
    alias   length, r9
    alias   step_y, r10
    mov     way_x.d, edx
    mov     length.d, edx
    neg     length.d
    cmovl   length.d, edx
    mov     eax, ecx
    neg     eax
    cmovl   eax, ecx
    cmp     eax, length.d
    jbe     .ordered
    xchg    eax, length.d
.ordered:
    shr     eax, 1
    add     length.d, eax
    cmp     length.d, 1
    adc     length.d, 0                     ; at least 1

    mov     eax, ecx
    mov     ecx, 2
.part:                                      ; y, and then x
    mov     step_y.d, edx
    imul    eax, esi
    add     eax, eax                        ; one more bit, to round by
    cdq
    idiv    length.d
    cdq
    lea     edx, [rax + rdx + 1]
    sar     edx, 1
    mov     eax, way_x.d
    loop    .part
    mov     ecx, step_y.d
endproc

; Turn a direction to its right, by adding a fraction of itself turned through a right angle.
; in:   edx, ecx = the direction's x and y; esi = that fraction in quarters, negative for left
; out:  edx, ecx = the new direction
leaf veer
    changes_only rax, rcx, rdx, rsi
    mov     eax, ecx
    imul    eax, esi
    imul    esi, edx
    sar     eax, 2
    sar     esi, 2
    sub     edx, eax
    add     ecx, esi
endproc

; Measure from a sprite to the player.
; in:   rdi = Sprite *
; out:  edx, ecx = the x and y of the vector to the player; eax = |edx| + |ecx|
leaf way_to_player
    changes_only rax, rcx, rdx, rsi
    mov     edx, [player_x]
    sub     edx, [rdi + Sprite.x]
    mov     ecx, [player_y]
    sub     ecx, [rdi + Sprite.y]
    mov     eax, edx
    neg     eax
    cmovl   eax, edx
    mov     esi, ecx
    neg     esi
    cmovl   esi, ecx
    add     eax, esi
endproc
