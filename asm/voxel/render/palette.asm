; Colour. Every ink at every depth of haze is a colour that the picture wants,
; and the 256 of the palette are fitted to those.
%include "voxel/render/render.inc"
%include "colour.inc"

HAZE_COLOUR         equ 0xC4DCF4
HAZE_STEP           equ 13                  ; of MIX_ALL
SKY_COLOUR          equ 0x3C7CE4
SEA_COLOUR          equ 0x14549C
SEA_HORIZON         equ 0x88B4DC
FADE_BITS           equ 3                   ; a cloud or a wave fades out over 8 steps of haze
MIDDLE_SHADE        equ SHADES / 2
CLEAR_WEIGHT        equ 3                   ; a colour without haze matters this many times more
BACKDROP_WEIGHT     equ 24
VGA_BITS            equ 0xFCFCFC

struc Ramp
    .dark:          resd 1                  ; shade 0
    .middle:        resd 1
    .light:         resd 1                  ; one past the last shade
    .weight:        resd 1
endstruc

struc BackdropInk
    .colour:        resd 1
    .plain:         resd 1                  ; what it fades into, before it gets too small to draw
    .horizon:       resd 1
    .fade_start:    resd 1
endstruc

struc Wanted
    .colour:        resd 1
    .weight:        resd 1
    .error:         resd 1                  ; its weighted distance from the palette so far
endstruc

variable palette, PALETTE_SIZE * 4
variable colour_map, MAPPED_COLOURS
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

; Fill `palette` and `colour_map` to suit the screen.
proc palette_choose
    mov     eax, [colour_depth]
    cmp     eax, COLOURS_TRUE
    jne     .cube
    tail_call palette_fit
.cube:
    mov     esi, fixed_colours
    mov     edi, palette
    mov     ecx, FIXED_COLOURS
    rep movsd
    mov     edi, eax
    tail_call cube_choose
endproc after_jump

; Each new entry is the wanted colour that is worst served so far.
proc palette_fit, rbx
    alias   entry, rbx
    call    want_blocks
    call    want_backdrop
    xor     entry.d, entry.d
.entry:
    cmp     entry.d, FIXED_COLOURS
    jae     .chosen
    mov     eax, [fixed_colours + entry * 4]
.chosen:
    mov     [palette + entry * 4], eax
    mov     edi, entry.d
    call    palette_offer
    inc     entry.d
    cmp     entry.d, PALETTE_SIZE
    jb      .entry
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

; Map to a new entry every wanted colour that it serves better.
; in:   edi = the entry
; out:  eax = the first of the colours that are now worst served
leaf palette_offer, rbx
    alias   want, rsi
    alias   red, r8
    alias   green, r9
    alias   blue, r10
    alias   worst, r11
    alias   index, rbx
    mov     edi, edi
    movzx   blue.d, byte [palette + rdi * 4]
    movzx   green.d, byte [palette + rdi * 4 + 1]
    movzx   red.d, byte [palette + rdi * 4 + 2]
    mov     want.d, wanted
    mov     worst, want
    xor     index.d, index.d
.colour:
    mov     edx, [want + Wanted.error]
    movzx   eax, byte [want + Wanted.colour + 1]
    sub     eax, green.d
    imul    eax, eax
    add     eax, eax                        ; the eye is keenest for green
    movzx   ecx, byte [want + Wanted.colour + 2]
    sub     ecx, red.d
    imul    ecx, ecx
    add     eax, ecx
    movzx   ecx, byte [want + Wanted.colour]
    sub     ecx, blue.d
    imul    ecx, ecx
    add     eax, ecx
    imul    eax, [want + Wanted.weight]
    cmp     eax, edx
    jae     .rank
    mov     edx, eax
    mov     [want + Wanted.error], eax
    mov     [colour_map + index], dil
.rank:
    cmp     edx, [worst + Wanted.error]
    cmova   worst, want
    add     want, Wanted_size
    inc     index.d
    cmp     index.d, MAPPED_COLOURS
    jb      .colour
    mov     eax, [worst + Wanted.colour]
endproc

; Want each shade of each ramp, at each depth of haze.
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

; Want each ink of the sky and the sea, at each depth of haze.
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

; in:   edi = index in colour_map, esi = 0xRRGGBB, edx = weight
leaf want_colour
    imul    edi, Wanted_size
    and     esi, VGA_BITS
    mov     [wanted + rdi + Wanted.colour], esi
    mov     [wanted + rdi + Wanted.weight], edx
    mov     dword [wanted + rdi + Wanted.error], -1
endproc
