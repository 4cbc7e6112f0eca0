; Choosing the palette. The picture wants a colour for every ink at every depth of haze, which is
; far more than 256. palette_fit chooses the 256 that stand for those best.
%include "voxel/render/render.inc"
%include "colour.inc"

HAZE_COLOUR         equ 0xC4DCF4
HAZE_STEP           equ 13                  ; how much each depth of haze mixes in, out of MIX_ALL
SKY_COLOUR          equ 0x3C7CE4
SEA_COLOUR          equ 0x14549C
SEA_HORIZON         equ 0x88B4DC
FADE_BITS           equ 3                   ; a cloud or a wave fades out over 8 steps of haze
MIDDLE_SHADE        equ SHADES / 2
CLEAR_WEIGHT        equ 3                   ; a colour without haze matters this many times more
BACKDROP_WEIGHT     equ 24
GLASS_COLOUR        equ 0xC4E4F8
GLASS_SHARE         equ 56                  ; how much glass tints, out of MIX_ALL

; The colours that a ramp's shades are mixed from.
struc Ramp
    .dark:          resd 1                  ; shade 0
    .middle:        resd 1
    .light:         resd 1                  ; one past the last shade
    .weight:        resd 1                  ; how much its colours matter to palette_fit
endstruc

struc BackdropInk
    .colour:        resd 1
    .plain:         resd 1                  ; what it fades into, before it is too small to draw
    .horizon:       resd 1
    .fade_start:    resd 1                  ; the haze at which that begins
endstruc

variable palette, PALETTE_SIZE * 4
variable colour_map, MAPPED_COLOURS
variable glass_tints, PALETTE_SIZE          ; what each colour becomes behind glass
variable tinted, PALETTE_SIZE * Wanted_size
variable wanted, MAPPED_COLOURS * Wanted_size

; Shadows lean toward blue and highlights toward yellow.
table ramps, RAMPS * Ramp_size
    dd      0x102C24, 0x3C7C34, 0xA4D858, 4     ; grass
    dd      0x081C1C, 0x246430, 0x78C048, 2     ; leaves
    dd      0x1C1418, 0x644430, 0xC09058, 2     ; earth and bark
    dd      0x302420, 0x9C7848, 0xFCE8A8, 2     ; timber and sand
    dd      0x181C28, 0x686C78, 0xDCD8D0, 2     ; stone
    dd      0x241018, 0x84382C, 0xE88860, 2     ; brick
    dd      0x081C40, 0x2060A8, 0x78C8F0, 1     ; water
    dd      0x301408, 0xE88C20, 0xFFFFE0, 1     ; flame
endtable

table backdrop_inks, BACKDROP_INKS * BackdropInk_size
    dd      SKY_COLOUR, SKY_COLOUR, HAZE_COLOUR, 0
    dd      0xFCFCFC, SKY_COLOUR, HAZE_COLOUR, 17
    dd      0xD4E4F8, SKY_COLOUR, HAZE_COLOUR, 17
    dd      0xFCFCE0, SKY_COLOUR, HAZE_COLOUR, 1
    dd      0xA8C8EC, SKY_COLOUR, HAZE_COLOUR, 1
    dd      SEA_COLOUR, SEA_COLOUR, SEA_HORIZON, 0
    dd      0x2C70B4, SEA_COLOUR, SEA_HORIZON, 12
endtable

table fixed_colours, FIXED_COLOURS * 4
    dd      0x141820, 0xFCFCFC, 0xFCCC48
endtable

; Fill `palette`, `colour_map` and `glass_tints` to suit the screen.
proc palette_choose
    mov     esi, fixed_colours
    mov     edi, palette
    mov     ecx, FIXED_COLOURS
    rep movsd
    mov     edi, [colour_depth]
    cmp     edi, COLOURS_TRUE
    jne     .cube
    call    palette_fit_wanted
    tail_call tints_choose
.cube:
    call    cube_choose
    tail_call tints_choose
endproc after_jump

; Fill glass_tints. With 16 colours or fewer, none is near enough, and glass has no tint.
proc tints_choose, rbx
    alias   entry, rbx
    mov     entry.d, PALETTE_SIZE - 1
.want:
    mov     [glass_tints + entry], entry.b
    mov     edi, [palette + entry * 4]
    mov     esi, GLASS_COLOUR
    mov     edx, GLASS_SHARE
    call    colour_mix
    imul    ecx, entry.d, Wanted_size
    mov     [tinted + rcx + Wanted.colour], eax
    mov     word [tinted + rcx + Wanted.weight], 1
    dec     entry.d
    jns     .want
    cmp     dword [colour_depth], COLOURS_256
    ja      .done

    mov     edi, palette
    mov     esi, PALETTE_SIZE
    mov     edx, tinted
    mov     ecx, PALETTE_SIZE
    call    palette_fit
    mov     entry.d, PALETTE_SIZE - 1
.take:
    imul    ecx, entry.d, Wanted_size
    mov     al, [tinted + rcx + Wanted.entry]
    mov     [glass_tints + entry], al
    dec     entry.d
    jns     .take
.done:
endproc

; Fit the palette's free entries to all the colours that the picture wants, and fill colour_map.
proc palette_fit_wanted
    call    want_blocks
    call    want_backdrop
    mov     edi, palette
    mov     esi, FIXED_COLOURS
    mov     edx, wanted
    mov     ecx, MAPPED_COLOURS
    call    palette_fit
    mov     ecx, MAPPED_COLOURS - 1
.colour:
    imul    eax, ecx, Wanted_size
    mov     al, [wanted + rax + Wanted.entry]
    mov     [colour_map + rcx], al
    dec     ecx
    jns     .colour
endproc

; Give the palette to the platform.
proc palette_install, rbx
    alias   entry, rbx
    mov     entry.d, PALETTE_SIZE - 1
.entry:
    mov     edi, entry.d
    mov     esi, [palette + entry * 4]
    xor     edx, edx
    xor     ecx, ecx
    call    palette_set
    dec     entry.d
    jns     .entry
endproc

; Add to `wanted` each shade of each ramp, at each depth of haze.
proc want_blocks, rbx
    alias   index, rbx
    alias   haze, r9
    alias   ramp, r10
    mov     index.d, BACKDROP_MAP - 1
.colour:
    mov     eax, index.d
    xor     edx, edx
    mov     ecx, INKS
    div     ecx
    mov     haze.d, eax
    mov     ramp.d, edx
    shr     ramp.d, 4
    imul    ramp.d, Ramp_size
    add     ramp.d, ramps

    mov     edi, [ramp + Ramp.dark]
    mov     esi, [ramp + Ramp.middle]
    test    edx, MIDDLE_SHADE
    jz      .shade
    mov     edi, esi
    mov     esi, [ramp + Ramp.light]
.shade:
    and     edx, MIDDLE_SHADE - 1
    imul    edx, MIX_ALL / MIDDLE_SHADE
    call    colour_mix
    mov     edi, eax
    mov     esi, HAZE_COLOUR
    imul    edx, haze.d, HAZE_STEP
    call    colour_mix

    mov     edx, [ramp + Ramp.weight]
    test    haze.d, haze.d
    jnz     .want
    imul    edx, CLEAR_WEIGHT
.want:
    mov     edi, index.d
    mov     esi, eax
    call    want_colour
    dec     index.d
    jns     .colour
endproc

; Add to `wanted` each ink of the sky and the sea, at each depth of haze.
proc want_backdrop, rbx
    alias   index, rbx
    alias   haze, r9
    alias   ink, r10
    mov     index.d, BACKDROP_HAZES * BACKDROP_INKS - 1
.colour:
    mov     eax, index.d
    xor     edx, edx
    mov     ecx, BACKDROP_INKS
    div     ecx
    mov     haze.d, eax
    imul    ink.d, edx, BackdropInk_size
    add     ink.d, backdrop_inks

    mov     edx, haze.d
    xor     eax, eax
    sub     edx, [ink + BackdropInk.fade_start]
    cmovb   edx, eax
    shl     edx, 8 - FADE_BITS
    mov     eax, MIX_ALL
    cmp     edx, eax
    cmova   edx, eax
    mov     edi, [ink + BackdropInk.colour]
    mov     esi, [ink + BackdropInk.plain]
    call    colour_mix
    mov     edi, eax
    mov     esi, [ink + BackdropInk.horizon]
    imul    edx, haze.d, MIX_ALL / BACKDROP_HAZES
    call    colour_mix

    lea     edi, [index + BACKDROP_MAP]
    mov     esi, eax
    mov     edx, BACKDROP_WEIGHT
    call    want_colour
    dec     index.d
    jns     .colour
endproc

; Fill one entry of `wanted`.
; in:   edi = index in colour_map, esi = 0xRRGGBB, edx = weight
leaf want_colour
    imul    edi, Wanted_size
    and     esi, VGA_BITS
    mov     [wanted + rdi + Wanted.colour], esi
    mov     [wanted + rdi + Wanted.weight], dx
endproc
