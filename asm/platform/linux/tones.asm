; Pictures for a terminal with sixteen colours or none. Its few colours give the hue,
; and shade blocks give the brightness.
%include "macros.inc"
%include "platform/linux/screen.inc"

extern colour_depth

BLACK               equ 0
WHITE               equ 7
DARKEST_LIT         equ 48          ; of the strongest channel: below it is black,
DARKEST_WHITE       equ 140         ; below this a grey is "bright black",
DARKEST_BRIGHT      equ 240         ; and from this up a colour is bright
DARKEST_MARK        equ 96          ; with no colour, half a cell is filled from this up

struc Tone
    .below:     resw 1              ; for a brightness below this
    .bright:    resw 1              ; 0 or BRIGHT
    .glyph:     resd 1
endstruc

%macro tone 3.nolist
    dw      %1, %2
    dd      %3
%endmacro

table tones
    tone    28, 0, ' '
    tone    68, 0, LIGHT_SHADE
    tone    110, 0, MEDIUM_SHADE
    tone    160, 0, DARK_SHADE
    tone    DARKEST_BRIGHT, 0, FULL_BLOCK
    tone    256, BRIGHT, FULL_BLOCK
endtable

; A channel is part of the hue if it has at least half the strongest.
; in:   edi = 0xRRGGBB
; out:  eax = one of the first eight colours, edx = the strongest channel
leaf split_hue
    xor     edx, edx
    mov     esi, edi
.strongest:
    cmp     sil, dl
    jbe     .weaker
    mov     dl, sil
.weaker:
    shr     esi, 8
    jnz     .strongest

    xor     eax, eax
    mov     ecx, 3
.channel:                                   ; blue comes first, and is the highest bit
    movzx   esi, dil
    lea     esi, [rsi * 2 + 1]
    cmp     edx, esi
    adc     eax, eax
    shr     edi, 8
    loop    .channel
endproc

; in:   edi = 0xRRGGBB
; out:  eax = one of the sixteen colours; with no colour, 1 for a mark and 0 for none
proc nearest_basic_colour
    call    split_hue
    cmp     dword [colour_depth], COLOURS_NONE
    je      .mark
    cmp     edx, DARKEST_LIT
    jb      .black
    cmp     edx, DARKEST_BRIGHT
    jae     .bright
    cmp     eax, WHITE
    jne     .done
    cmp     edx, DARKEST_WHITE
    jae     .done
    mov     eax, BLACK
.bright:
    add     eax, BRIGHT
.done:
    return

.mark:
    mov     eax, PLAIN_INK
    cmp     edx, DARKEST_MARK
    jae     .done
.black:
    mov     eax, BLACK
endproc

; Fill a whole cell with something like a colour.
; in:   edi = 0xRRGGBB
; out:  rax = brush
proc tone_brush
    and     edi, 0xFFFFFF
    call    split_hue
    mov     esi, tones - Tone_size
.tone:
    add     esi, Tone_size
    cmp     dx, [rsi + Tone.below]
    jae     .tone
    add     ax, [rsi + Tone.bright]
    cmp     dword [colour_depth], COLOURS_NONE
    jne     .brush
    mov     eax, PLAIN_INK
.brush:
    shl     eax, 16
    mov     edx, [rsi + Tone.glyph]
    shl     rdx, 32
    or      rax, rdx
endproc
