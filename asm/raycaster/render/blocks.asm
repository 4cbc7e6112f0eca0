; How shade blocks show a lit colour: a glyph, its ink and the paper behind it.
%include "raycaster/render/render.inc"

INK_TONE            equ 3           ; of a wall's ramp
PAPER_TONE          equ 1
NEAR_LEVEL          equ LEVEL_NEUTRAL + 4
SIDE_DIMMING        equ 4           ; enough to be a step of the 256 colours
WHOLE               equ TIERS       ; quarters of a cell
FIGURE_LIFT         equ 40          ; so that only a sprite's darkest parts are blank
BARE_FLOOR          equ '.'         ; with no colour, since the blocks would pass for walls

struc Block
    .ink:           resd 1          ; a lit colour
    .paper:         resd 1
    .quarters:      resd 1          ; how much of the cell the ink covers
    .shade:         resd 1          ; whose level is a brightness
endstruc

; in:   edi = lit colour, esi = shade
; out:  eax = ink, ecx = paper, both 0xRRGGBB; edx = code point
proc shade_block, rbx, rbp, r12, Block_size
    alias colour, rbx
    alias shade, rbp
    alias paper, r12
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
    mov     ecx, eax                        ; a blank on that colour: a third of the bytes
    xor     edx, edx
.glyph:
    mov     edx, [shade_glyphs + rdx * 4]
    return

.few_colours:                               ; the glyph alone gives the brightness, over black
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
    cmp     edx, 1                          ; a near joint is not a gap
    adc     edx, 0
.side:
    cmp     edx, 1
    jbe     .glyph
    cmp     dword [colour_depth], COLOURS_16
    je      .glyph
    shr     shade.d, 1                      ; with no darker colour, that side loses a quarter
    sbb     edx, 0
    cmp     colour.d, DOOR + TONE_LOCK      ; and the lock band is dark, since the door is not
    jne     .glyph
    xor     edx, edx
    jmp     .glyph
endproc after_jump

; A wall is a light and a dark tone of its ramp, and its tier says how much of a cell the
; light one covers. The carpet is half and half. All else is solid.
; in:   edi = lit colour, esi = shade, rdx = Block * to fill
leaf block_choose
    alias block, rdx
    alias tier, r8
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
    inc     dword [block + Block.ink]       ; the joints have this tone, so dim the next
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
