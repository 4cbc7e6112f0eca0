; The numbers of lib/colour.asm, and of xterm's 256 colours: 16 that a theme may change,
; a cube of red, green and blue, and a ramp of greys.
%ifndef COLOUR_INC
%define COLOUR_INC

MIX_ALL             equ 256

XTERM_COLOURS       equ 256
FIRST_CUBE_COLOUR   equ 16
CUBE_SIDE           equ 6
CUBE_STEP           equ 40          ; between its levels, but for the first two
FIRST_GREY          equ FIRST_CUBE_COLOUR + CUBE_SIDE * CUBE_SIDE * CUBE_SIDE
GREYS               equ XTERM_COLOURS - FIRST_GREY
DARKEST_GREY        equ 8
GREY_STEP           equ 10
ALL_CHANNELS        equ 0x010101

; A colour that palette_fit is to serve.
struc Wanted
    .colour:        resd 1
    .error:         resd 1          ; its weighted distance from its entry
    .weight:        resw 1
    .entry:         resw 1          ; the nearest in the palette
endstruc

FITTED_COLOURS      equ 256

%define CUBE_LEVEL(step) ((step) ? 55 + CUBE_STEP * (step) : 0)

%endif
