; Constants for lib/colour.asm and lib/palette_fit.asm, and the layout of xterm's 256 colours: 16
; that a theme may change, a 6x6x6 cube of red, green and blue, and 24 greys.
%ifndef COLOUR_INC
%define COLOUR_INC

MIX_ALL             equ 256         ; colour_mix's share for the second colour alone

XTERM_COLOURS       equ 256
FIRST_CUBE_COLOUR   equ 16
CUBE_SIDE           equ 6
CUBE_STEP           equ 40          ; between the cube's levels, from the second up
FIRST_GREY          equ FIRST_CUBE_COLOUR + CUBE_SIDE * CUBE_SIDE * CUBE_SIDE
GREYS               equ XTERM_COLOURS - FIRST_GREY
DARKEST_GREY        equ 8
GREY_STEP           equ 10
ALL_CHANNELS        equ 0x010101    ; a brightness times this is a grey 0xRRGGBB
VGA_BITS            equ 0xFCFCFC    ; the six bits of each channel that a VGA shows

; A colour that a picture needs, and that palette_fit must find a palette entry for.
struc Wanted
    .colour:        resd 1          ; 0xRRGGBB
    .error:         resd 1          ; the squared distance to its entry, times its weight
    .weight:        resw 1          ; how much an error in this colour matters
    .entry:         resw 1          ; the index of the nearest colour in the palette
endstruc

FITTED_COLOURS      equ 256

; The value of a channel, 0 to 255, at one of the cube's six steps.
%define CUBE_LEVEL(step) ((step) ? 55 + CUBE_STEP * (step) : 0)

%endif
