; Colours for a terminal with 256 colours, 16 or none. The nearest of those to a dark green or brown
; is a grey, which looks wrong. So these tables give each ink a chosen colour from the terminal's
; 6x6x6 colour cube or its greys, and the palette uses the terminal's own numbers.
%include "voxel/render/render.inc"
%include "colour.inc"

NEAR_HAZES          equ 5
BACKDROP_STEPS      equ 8

; Each colour is three digits, for red, green and blue; or from 600 up, one of the 24 greys.
%macro cube 1-*.nolist
    %rep %0
        db %1 >= 600 ? FIRST_GREY + %1 - 600 : \
            FIRST_CUBE_COLOUR + (%1 / 100 * CUBE_SIDE + %1 / 10 % 10) * CUBE_SIDE + %1 % 10
        %rotate 1
    %endrep
%endmacro

; With 256 colours: a row for each ramp, from dark to light, for the first NEAR_HAZES hazes.
table near_inks, INKS
    cube    601, 602, 602, 010, 010, 010, 010, 020, 020, 020, 120, 130, 130, 230, 240, 340
    cube    601, 601, 602, 602, 602, 010, 010, 010, 010, 010, 020, 020, 120, 130, 130, 240
    cube    601, 601, 602, 602, 603, 110, 110, 110, 210, 210, 210, 210, 310, 321, 321, 431
    cube    602, 603, 100, 110, 110, 210, 210, 210, 320, 321, 321, 431, 431, 442, 442, 553
    cube    602, 603, 604, 605, 606, 607, 608, 609, 610, 611, 613, 614, 616, 617, 619, 620
    cube    601, 602, 100, 100, 100, 100, 100, 200, 200, 200, 310, 310, 311, 421, 421, 532
    cube    001, 001, 001, 002, 012, 012, 012, 013, 013, 024, 024, 024, 134, 135, 245, 245
    cube    100, 100, 210, 210, 310, 310, 420, 420, 530, 530, 540, 541, 551, 552, 553, 554
endtable

; The same in deeper haze.
table far_inks, INKS
    cube    607, 607, 011, 011, 011, 121, 121, 121, 121, 121, 131, 131, 231, 231, 242, 342
    cube    607, 607, 607, 011, 011, 011, 011, 121, 121, 121, 121, 121, 131, 131, 231, 231
    cube    606, 607, 607, 608, 608, 609, 211, 211, 211, 211, 211, 321, 321, 321, 322, 332
    cube    607, 608, 609, 211, 211, 211, 221, 221, 321, 321, 332, 332, 432, 443, 443, 554
    cube    607, 608, 608, 609, 610, 610, 611, 612, 613, 614, 615, 616, 617, 618, 619, 620
    cube    607, 608, 608, 211, 211, 211, 211, 211, 211, 311, 311, 311, 322, 322, 422, 432
    cube    012, 012, 012, 012, 123, 123, 123, 123, 124, 124, 124, 134, 134, 235, 245, 245
    cube    100, 100, 210, 210, 310, 310, 420, 420, 530, 530, 540, 541, 551, 552, 553, 554
endtable

; The sky's and the sea's inks. The rows run from straight up or down to the horizon.
table backdrop_steps, BACKDROP_STEPS * BACKDROP_INKS
    ;       sky  cloud edge sun  halo sea  wave
    cube    135, 555, 455, 554, 345, 013, 024
    cube    135, 555, 455, 135, 135, 013, 024
    cube    135, 555, 455, 135, 135, 013, 024
    cube    135, 555, 455, 135, 135, 013, 024
    cube    245, 555, 455, 245, 245, 024, 024
    cube    245, 555, 455, 245, 245, 024, 024
    cube    345, 345, 345, 345, 345, 024, 024
    cube    345, 345, 345, 345, 345, 134, 134
endtable

; With 16 colours there is no haze. These are pure hues, which the platform draws with shade glyphs.
table basic_inks, INKS
    cube    000, 000, 000, 010, 010, 010, 010, 010, 020, 020, 020, 030, 030, 030, 050, 050
    cube    000, 000, 000, 000, 000, 010, 010, 010, 010, 010, 020, 020, 020, 030, 030, 030
    cube    000, 000, 000, 000, 110, 110, 110, 110, 110, 110, 220, 220, 220, 220, 330, 330
    cube    000, 000, 110, 110, 110, 110, 110, 220, 220, 330, 330, 330, 330, 550, 550, 550
    cube    000, 000, 606, 606, 606, 606, 609, 609, 609, 611, 611, 611, 619, 619, 619, 555
    cube    000, 000, 100, 100, 100, 100, 100, 200, 200, 300, 300, 300, 300, 500, 500, 500
    cube    000, 000, 001, 001, 001, 002, 002, 003, 003, 003, 005, 005, 005, 005, 033, 033
    cube    000, 110, 110, 110, 220, 220, 330, 330, 330, 330, 550, 550, 550, 550, 555, 555
endtable

table basic_backdrop_steps, BACKDROP_STEPS * BACKDROP_INKS
%rep BACKDROP_STEPS - 2
    cube    033, 555, 555, 550, 055, 003, 003
%endrep
%rep 2
    cube    033, 033, 033, 033, 033, 003, 003
%endrep
endtable

; With no colour there are five tones. The blocks have the four that are not blank, and
; stand against a black sky; most of a face keeps to one tone, so that its edges show.
NIL                 equ 000
LOW                 equ 608
MID                 equ 612
LIT                 equ 616
TOP                 equ 555

table plain_inks, INKS
    cube    NIL, NIL, LOW, LOW, LOW, LOW, LOW, LOW, MID, MID, MID, MID, MID, MID, LIT, LIT
    cube    NIL, NIL, LOW, LOW, LOW, LOW, LOW, MID, MID, MID, MID, LIT, LIT, LIT, LIT, TOP
    cube    NIL, NIL, NIL, LOW, LOW, LOW, LOW, LIT, LIT, LIT, LIT, LIT, TOP, TOP, TOP, TOP
    cube    NIL, NIL, LOW, LOW, LOW, MID, MID, MID, LIT, LIT, LIT, TOP, TOP, TOP, TOP, TOP
    cube    NIL, NIL, LOW, LOW, LOW, MID, MID, LIT, LIT, LIT, TOP, TOP, TOP, TOP, TOP, TOP
    cube    NIL, NIL, LOW, LOW, LOW, MID, MID, LIT, LIT, LIT, LIT, TOP, TOP, TOP, TOP, TOP
    cube    NIL, NIL, NIL, NIL, NIL, NIL, NIL, NIL, NIL, NIL, LOW, LOW, LOW, LOW, MID, MID
    cube    NIL, NIL, LOW, LOW, LOW, MID, MID, LIT, LIT, LIT, TOP, TOP, TOP, TOP, TOP, TOP
endtable

table plain_backdrop_steps, BACKDROP_STEPS * BACKDROP_INKS
    cube    NIL, NIL, NIL, TOP, LOW, NIL, LOW
%rep BACKDROP_STEPS - 1
    cube    NIL, NIL, NIL, NIL, NIL, NIL, NIL
%endrep
endtable

; The tables for one colour depth.
struc Scheme
    .near:          resd 1
    .far:           resd 1
    .backdrop:      resd 1
endstruc

; By colour_depth, from COLOURS_256.
table schemes, COLOURS_NONE * Scheme_size
    dd      near_inks, far_inks, backdrop_steps
    dd      basic_inks, basic_inks, basic_backdrop_steps
    dd      plain_inks, plain_inks, plain_backdrop_steps
endtable

; Fill `colour_map`, and `palette` past its first sixteen entries.
; in:   edi = COLOURS_*, but not COLOURS_TRUE
leaf cube_choose
    alias   scheme, r9
    imul    scheme.d, edi, Scheme_size
    add     scheme.d, schemes - COLOURS_256 * Scheme_size
    mov     edi, palette + FIRST_CUBE_COLOUR * 4
    mov     r8d, CUBE_SIDE
    xor     ecx, ecx
.colour:
    mov     eax, ecx
%rep 3
    xor     edx, edx
    div     r8d
    mov     dl, [cube_levels + rdx]
    mov     [rdi], dl
    inc     edi
%endrep
    inc     edi
    inc     ecx
    cmp     ecx, FIRST_GREY - FIRST_CUBE_COLOUR
    jb      .colour
    mov     eax, DARKEST_GREY * ALL_CHANNELS
.grey:
    stosd
    add     eax, GREY_STEP * ALL_CHANNELS
    cmp     edi, palette + PALETTE_SIZE * 4
    jb      .grey

    mov     edi, colour_map
    xor     edx, edx
.haze:
    mov     esi, [scheme + Scheme.near]
    cmp     edx, NEAR_HAZES
    cmovae  esi, [scheme + Scheme.far]
    mov     ecx, INKS
    rep movsb
    inc     edx
    cmp     edx, HAZES
    jb      .haze

    xor     edx, edx
.backdrop_haze:
    imul    esi, edx, BACKDROP_STEPS
    shr     esi, BACKDROP_HAZE_BITS
    imul    esi, BACKDROP_INKS
    add     esi, [scheme + Scheme.backdrop]
    mov     ecx, BACKDROP_INKS
    rep movsb
    inc     edx
    cmp     edx, BACKDROP_HAZES
    jb      .backdrop_haze
endproc
