; Arithmetic on colours, which are held as 0xRRGGBB.
%include "lib.inc"
%include "colour.inc"

; The value of a channel at each step of xterm's colour cube.
table cube_levels, CUBE_SIDE
    db      CUBE_LEVEL(0), CUBE_LEVEL(1), CUBE_LEVEL(2), CUBE_LEVEL(3), CUBE_LEVEL(4), CUBE_LEVEL(5)
endtable

; Mix two colours.
; in:   edi, esi = 0xRRGGBB; edx = share of the second, 0..MIX_ALL
; out:  eax = 0xRRGGBB
leaf colour_mix
    keeps   r9, r10, r11
    mov     r8d, MIX_ALL
    sub     r8d, edx
    mov     eax, edi
    mov     ecx, esi
    and     eax, 0xFF00FF                   ; red and blue are 16 bits apart: one imul scales both
    and     ecx, 0xFF00FF
    xor     edi, eax
    xor     esi, ecx
    imul    eax, r8d
    imul    edi, r8d
    imul    ecx, edx
    imul    esi, edx
    add     eax, ecx
    add     edi, esi
    and     eax, 0xFF00FF00
    and     edi, 0x00FF0000
    or      eax, edi
    shr     eax, 8
endproc
