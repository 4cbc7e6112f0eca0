; Pictures for a terminal with sixteen colours or none. One of its colours gives the hue, and a
; shade glyph (░▒▓█) gives the brightness.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

BLACK               equ 0
WHITE               equ 7
DARKEST_LIT         equ 48          ; a colour that is less bright than this becomes black
DARKEST_WHITE       equ 140         ; a grey that is less bright than this becomes "bright black"
DARKEST_BRIGHT      equ 240         ; from this brightness up, the bright colours are used
DARKEST_MARK        equ 112         ; with no colour, from this brightness up is light

; How to show a range of brightness. Each table of tones runs from dark to light.
struc Tone
    .brightest: resb 1              ; the top of the range
    .variant:   resb 1              ; xor-ed with the hue, to pick its dim or bright form
    .flags:     resw 1              ; 0 or NEVER_HALF
    .glyph:     resd 1
endstruc

%macro tone 4.nolist
    db      %1, %2
    dw      %3
    dd      %4
%endmacro

DIM_GREY            equ WHITE ^ BRIGHT

table colour_tones
    tone    27, 0, 0, ' '
    tone    DARKEST_LIT - 1, 0, 0, LIGHT_SHADE
    tone    75, 0, NEVER_HALF, LIGHT_SHADE
    tone    119, 0, NEVER_HALF, MEDIUM_SHADE
    tone    164, 0, 0, DARK_SHADE
    tone    DARKEST_BRIGHT - 1, 0, 0, FULL_BLOCK
    tone    255, BRIGHT, 0, FULL_BLOCK
endtable

table grey_tones
    tone    27, 0, 0, ' '
    tone    DARKEST_LIT - 1, DIM_GREY, 0, LIGHT_SHADE
    tone    75, DIM_GREY, NEVER_HALF, MEDIUM_SHADE
    tone    109, DIM_GREY, NEVER_HALF, DARK_SHADE
    tone    DARKEST_WHITE - 1, DIM_GREY, 0, FULL_BLOCK
    tone    189, 0, NEVER_HALF, DARK_SHADE
    tone    DARKEST_BRIGHT - 1, 0, 0, FULL_BLOCK
    tone    255, BRIGHT, 0, FULL_BLOCK
endtable

table plain_tones
    tone    57, 0, 0, ' '
    tone    DARKEST_MARK - 1, 0, NEVER_HALF, LIGHT_SHADE
    tone    149, 0, NEVER_HALF, MEDIUM_SHADE
    tone    194, 0, 0, DARK_SHADE
    tone    255, 0, 0, FULL_BLOCK
endtable

; Split a colour into a hue and a brightness. The hue has each channel that is nearer to the
; strongest than to the weakest; it is grey if the weakest is at least two thirds of the strongest.
; The brightness is the strongest channel. With no colour it is a weighted sum instead, in which
; green counts most and blue least, as they do to the eye.
; in:   edi = 0xRRGGBB
; out:  eax = one of the first eight colours, edx = brightness, 0..255
leaf split_hue
    cmp     dword [colour_depth], COLOURS_NONE
    jne     .colour
    mov     eax, edi
    movzx   edx, al
    movzx   eax, ah
    lea     edx, [rdx + rax * 4]
    shr     edi, 16
    lea     eax, [rdi * 3]
    add     edx, eax
    shr     edx, 3
    mov     eax, PLAIN_INK
    return

.colour:
    movzx   edx, dil                        ; the strongest
    mov     ecx, edx                        ; and the weakest
    lea     esi, [rdi + (1 << 24)]          ; the 1 marks the end
.extremes:
    movzx   eax, sil
    cmp     eax, edx
    cmova   edx, eax
    cmp     eax, ecx
    cmovb   ecx, eax
    shr     esi, 8
    cmp     esi, 1
    ja      .extremes

    lea     r8d, [rdx + rcx]
    lea     ecx, [rcx * 3]
    sub     ecx, edx
    cmp     ecx, edx
    mov     eax, WHITE
    jge     .done
    xor     eax, eax
    mov     ecx, 3
.channel:                                   ; blue comes first, and is the highest bit
    movzx   esi, dil
    lea     esi, [rsi * 2 + 1]
    cmp     r8d, esi
    adc     eax, eax
    shr     edi, 8
    loop    .channel
.done:
endproc

; Choose the one colour that stands for an RGB value.
; in:   edi = 0xRRGGBB
; out:  eax = one of the sixteen colours; with no colour, 1 for light and 0 for dark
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
    cmp     edx, DARKEST_MARK
    jae     .done
.black:
    mov     eax, BLACK
endproc

; Make the brush that best fills a whole cell with a colour.
; in:   edi = 0xRRGGBB
; out:  rax = brush, edx = 0 or NEVER_HALF
proc tone_brush
    and     edi, 0xFFFFFF
    call    split_hue
    mov     esi, plain_tones - Tone_size
    cmp     dword [colour_depth], COLOURS_NONE
    je      .tone
    mov     esi, grey_tones - Tone_size
    cmp     eax, WHITE
    je      .tone
    mov     esi, colour_tones - Tone_size
.tone:
    add     esi, Tone_size
    cmp     dl, [rsi + Tone.brightest]
    ja      .tone
    xor     al, [rsi + Tone.variant]
    mov     edx, [rsi + Tone.glyph]
    cmp     edx, FULL_BLOCK
    jne     .ink
    cmp     eax, BRIGHT                     ; some terminals have no bright paper
    jae     .ink
    cmp     dword [colour_depth], COLOURS_NONE
    je      .ink
    mov     edx, ' '                        ; a space on that paper: fewer bytes, and no gaps
    jmp     .brush
.ink:
    shl     eax, 16
.brush:
    shl     rdx, 32
    or      rax, rdx
    movzx   edx, word [rsi + Tone.flags]
endproc
