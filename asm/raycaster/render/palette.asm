; Building the palette: an entry for each colour under each shade. Drawing then needs no arithmetic
; on colours, only on palette indices.
%include "raycaster/render/render.inc"
%include "colour.inc"

HURT_SKY            equ 0xD01818
STAR_COLOUR         equ 0xFFFFD7
SMALL_SQUARE        equ 0x25AA      ; ▪

; How much of blue, green and red is left at level 0, and gained at each level, Q7.
; So shadows are cool and bright light is warm.
table light_base
    db      62, 42, 36
endtable
table light_gain
    db      7, 9, 10
endtable

; For each red of a shade: how far a colour is mixed toward red, out of MIX_ALL.
table red_shares, SHADE_REDS
    db      0, 26, 52, 80, 108, 140, 190, 215
endtable

; LIT(colour) for each lit colour.
table lit_indices
%assign number 0
%rep LIT_COLOURS
    dw      LIT(number)
    %assign number number + 1
%endrep
endtable

; Work out how a colour looks under a shade.
; in:   edi = lit colour, esi = shade, with its level as a brightness
; out:  eax = 0xRRGGBB
leaf colour_lit
    alias   lit, r8
    alias   level, r9
    alias   total, r10
    alias   strongest, r11
    mov     edi, edi
    mov     level.d, esi
    and     level.d, SHADE_LEVELS - 1
    shr     esi, SHADE_RED_SHIFT
    xor     lit.d, lit.d
    xor     total.d, total.d
    xor     strongest.d, strongest.d
    mov     ecx, 3
.channel:
    movzx   eax, byte [light_gain + rcx - 1]
    imul    eax, level.d
    add     al, [light_base + rcx - 1]
    movzx   edx, byte [lit_colours + rdi * 4 + rcx - 1]
    imul    eax, edx
    shr     eax, 7
    cmp     eax, strongest.d
    cmova   strongest.d, eax
    mov     edx, 255
    cmp     eax, edx
    cmova   eax, edx
    add     total.d, eax
    shl     lit.d, 8
    or      lit.d, eax
    loop    .channel
    mov     edx, strongest.d
    cmp     dword [colour_depth], COLOURS_TRUE
    jne     hue_choose

    movzx   edx, byte [red_shares + rsi]    ; mix it with a red of about its own brightness
    lea     eax, [total + 64]
    shr     eax, 1
    mov     esi, 255
    cmp     eax, esi
    cmovb   esi, eax
    shl     esi, 16
    shr     total.d, 4
    imul    total.d, 0x0101
    or      esi, total.d
    mov     edi, lit.d
    tail_call colour_mix
endproc after_jump

; Set every palette entry that the current look uses.
proc palette_build, rbx, rbp
    alias   colour, rbx
    alias   shade, rbp
    call    palette_unlit
    xor     shade.d, shade.d
.shade:
    mov     colour.d, LIT_COLOURS - 1
.colour:
    mov     edi, colour.d
    mov     esi, shade.d
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    je      .shade_blocks
    call    colour_lit
    jmp     .set
.shade_blocks:
    test    shade.d, 1 << SHADE_RED_SHIFT | 2 * TIERS
    jnz     .next_shade                     ; this look uses only even reds, and levels 0 to 7
    call    shade_block
.set:
    mov     esi, eax
    movzx   edi, word [lit_indices + colour * 2]
    add     edi, shade.d
    call    palette_set
    dec     colour.d
    jns     .colour
.next_shade:
    inc     shade.d
    cmp     shade.d, SHADE_LEVELS * SHADE_REDS
    jb      .shade
endproc

; Set the colours that take no light: those of text, and the sky with its stars.
proc palette_unlit, rbx, rbp
    alias   index, rbx
    alias   sky, rbp
    mov     index.d, FIRST_UNLIT
.plain:
    mov     edi, index.d
    mov     esi, [unlit_colours + (index - FIRST_UNLIT) * 4]
    mov     edx, [shade_glyphs + TIERS * 4]
    mov     eax, ' '
    test    esi, 0xE0E0E0                   ; so that dark ones stay dark with no colour
    cmovz   edx, eax
    mov     ecx, esi
    call    palette_set
    inc     index.d
    cmp     index.d, SKY
    jb      .plain

.sky:
    lea     edx, [index - SKY]
    imul    edx, (SKY_COLOURS - 1) * MIX_ALL / SKY_STEPS
    movzx   eax, dh
    movzx   edx, dl
    imul    ecx, [colour_depth], SKY_COLOURS
    add     eax, ecx
    mov     edi, [sky_colours + rax * 4]
    mov     esi, [sky_colours + rax * 4 + 4]
    call    colour_mix
    mov     sky.d, eax
    mov     edi, index.d
    mov     esi, sky.d
    mov     edx, ' '
    mov     ecx, sky.d
    call    palette_set

    mov     edi, sky.d
    mov     esi, STAR_COLOUR
    mov     edx, MIX_ALL * 3 / 4
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    je      .faint
    mov     edx, MIX_ALL / 4                ; fainter, as a whole pixel is far larger than a dot
.faint:
    call    colour_mix
    lea     edi, [index + FAINT_STAR]
    mov     esi, eax
    mov     edx, '.'
    mov     ecx, sky.d
    call    palette_set
    lea     edi, [index + BRIGHT_STAR]
    mov     esi, STAR_COLOUR
    mov     edx, SMALL_SQUARE
    mov     ecx, sky.d
    call    palette_set

    mov     edi, sky.d
    mov     esi, HURT_SKY
    mov     edx, MIX_ALL * 3 / 4
    call    colour_mix
    lea     edi, [index + SKY_HURT]
    mov     esi, eax
    xor     edx, edx
    cmp     dword [colour_depth], COLOURS_NONE
    sete    dl                              ; with no colour, the hurt sky is a light shade glyph
    mov     edx, [shade_glyphs + rdx * 4]
    mov     ecx, eax
    call    palette_set
    inc     index.d
    cmp     index.d, SKY + SKY_STEPS
    jb      .sky
endproc
