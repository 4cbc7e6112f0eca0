; The shade-block look: choosing a glyph (░▒▓█), an ink and a paper for a colour under some light.
; render.inc explains lit colours, shades, tones and tiers.
%include "raycaster/render/render.inc"

INK_TONE            equ 3           ; of a wall's ramp
PAPER_TONE          equ 1
NEAR_LEVEL          equ LEVEL_NEUTRAL + 4
SIDE_DIMMING        equ 4           ; levels: enough to show with 256 colours
WHOLE               equ TIERS       ; quarters of a cell
FIGURE_LIFT         equ 40          ; added brightness, so only a sprite's darkest parts are blank
BARE_FLOOR          equ '.'         ; the floor with no colour, where blocks would look like walls

; A cell in this look, before light is applied to its two colours.
struc Block
    .ink:           resd 1          ; a lit colour
    .paper:         resd 1
    .quarters:      resd 1          ; how much of the cell the ink covers
    .shade:         resd 1          ; with its level as a brightness, for colour_lit
endstruc

; Work out the cell that shows a colour under a shade.
; in:   edi = lit colour, esi = shade
; out:  eax = ink, ecx = paper, both 0xRRGGBB; edx = code point
proc shade_block, rbx, rbp, r12, Block_size
    alias   colour, rbx
    alias   shade, rbp
    alias   paper, r12
    mov     colour.d, edi
    mov     shade.d, esi
    mov     rdx, rsp
    call    block_choose
    mov     edi, [rsp + Block.paper]
    mov     esi, [rsp + Block.shade]
    call    colour_lit
    mov     paper.d, eax
    mov     edi, [rsp + Block.ink]
    mov     esi, [rsp + Block.shade]
    call    colour_lit
    mov     edx, [rsp + Block.quarters]
    cmp     dword [colour_depth], COLOURS_16
    jae     .few_colours
    mov     ecx, paper.d
    cmp     edx, WHOLE
    jne     .glyph
    cmp     dword [view_is_large], 0
    je      .glyph
    mov     ecx, eax                        ; a space on that colour takes 1 byte, and █ takes 3
    xor     edx, edx
.glyph:
    mov     edx, [shade_glyphs + rdx * 4]
    return

.few_colours:                               ; the paper is black, and the glyph gives the brightness
    xor     ecx, ecx
    cmp     colour.d, WALL_COLOURS
    jb      .wall
    cmp     colour.d, CARPET
    jne     .figure
    cmp     dword [colour_depth], COLOURS_16
    je      .glyph
    mov     edx, BARE_FLOOR
    return
.figure:
    mov     edx, eax
    shr     edx, 16
    or      dl, al
    or      dl, ah
    add     edx, FIGURE_LIFT
    shr     edx, 6                          ; from a brightness to quarters
    jmp     .glyph
.wall:
    test    shade.d, SHADE_LEVELS - 2       ; its tier
    jnz     .side
    cmp     edx, 1                          ; a joint in a near wall gets at least one quarter
    adc     edx, 0
.side:
    cmp     edx, 1
    jbe     .glyph
    cmp     dword [colour_depth], COLOURS_16
    je      .glyph
    shr     shade.d, 1                      ; with no colour, the darker side loses a quarter
    sbb     edx, 0
    cmp     colour.d, DOOR + TONE_LOCK      ; and a door's lock band is blank, to stand out
    jne     .glyph
    xor     edx, edx
    jmp     .glyph
endproc after_jump

; Choose a cell's two colours and how much of it the ink covers. A wall is a light tone of its ramp
; over a dark one, and the light one covers less in each farther tier. The carpet is half and half.
; Everything else is one solid colour.
; in:   edi = lit colour, esi = shade, rdx = Block * to fill
leaf block_choose
    alias   block, rdx
    alias   tier, r8
    mov     tier.d, esi
    and     tier.d, SHADE_LEVELS - 1
    shr     tier.d, 1
    sbb     eax, eax                        ; -1 on the darker side
    and     eax, -SIDE_DIMMING
    and     esi, -SHADE_LEVELS
    lea     esi, [rsi + rax + NEAR_LEVEL]
    sub     esi, tier.d
    mov     [block + Block.ink], edi
    mov     [block + Block.paper], edi
    mov     dword [block + Block.quarters], WHOLE
    cmp     edi, WALL_COLOURS
    jb      .wall
    cmp     edi, CARPET
    je      .carpet
    sub     esi, NEAR_LEVEL - LEVEL_NEUTRAL
    jmp     .done
.carpet:
    sub     esi, tier.d                     ; its bands are two levels apart
    mov     dword [block + Block.ink], CARPET_PILE
    mov     dword [block + Block.paper], CARPET_EDGE
    mov     dword [block + Block.quarters], WHOLE / 2
    jmp     .done

.wall:
    mov     eax, edi
    mov     cl, TONES
    div     cl
    movzx   eax, ah                         ; its tone
    cmp     eax, TONE_LOCK
    je      .done
    test    tier.d, tier.d
    jnz     .mixed
    cmp     dword [colour_depth], COLOURS_16
    jae     .mixed
    cmp     eax, TONE_JOINT + 1             ; at tier 0 the rest are solid, each in its own tone
    ja      .done
    jb      .mixed
    inc     dword [block + Block.ink]       ; this tone is the joints' paper: use the next, dimmed
    sub     esi, SIDE_DIMMING / 2
    jmp     .done
.mixed:
    sub     edi, eax
    mov     ecx, TONE_FACE
    cmp     eax, ecx
    cmova   eax, ecx
    ja      .paper                          ; a highlight is its own ink
    lea     ecx, [rdi + INK_TONE]
    mov     [block + Block.ink], ecx
.paper:
    add     edi, PAPER_TONE
    mov     [block + Block.paper], edi
    mov     ecx, WHOLE
    sub     ecx, tier.d
    imul    eax, ecx
    cmp     dword [colour_depth], COLOURS_16
    sbb     eax, -(TONE_FACE - 1)           ; round to nearest; up, where the paper is black
    mov     cl, TONE_FACE
    div     cl
    mov     [block + Block.quarters], al
.done:
    mov     [block + Block.shade], esi
endproc
